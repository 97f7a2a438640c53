#!/bin/sh
# Fails if the exported Go API has changed in a way that would break a user of the last release.
set -eu

apidiff=golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f

cd "$(dirname "$0")/.."
module=$(go list -m)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

scripts/export-released.sh "$scratch/released"
GOBIN=$scratch go install "$apidiff"
(cd "$scratch/released" && "$scratch/apidiff" -m -w "$scratch/released.api" "$module")

# apidiff exits with 0 whatever it finds, and names each internal package that it passes over.
if ! "$scratch/apidiff" -m -incompatible "$scratch/released.api" "$module" >"$scratch/changes" 2>"$scratch/log"; then
  cat "$scratch/log" >&2
  exit 1
fi
if [ -s "$scratch/changes" ]; then
  echo "$0: these changes break the released Go API. Keep each name, as a wrapper or an alias if its code has moved:" >&2
  cat "$scratch/changes" >&2
  exit 1
fi
echo "The exported Go API is compatible with the last release."
