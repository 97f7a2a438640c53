#!/bin/sh
# Unpacks the source of the last release into the folder $1, for the checks of `make test-compat`.
set -eu

released=e8fcf6f

mkdir -p "${1:?usage: $0 FOLDER}"
into=$(cd "$1" && pwd)
cd "$(dirname "$0")/.."
if ! git cat-file -e "$released^{commit}" 2>/dev/null; then
  echo "$0: the released commit, $released, is not in this checkout. Use a full git clone; in a shallow one, run: git fetch --unshallow" >&2
  exit 1
fi
git archive "$released" | tar -x -C "$into"
