#!/bin/sh
# Unpacks the source of the released commit $1 into the folder $2, for the tests of `make test-compat`.
set -eu

released=${1:?usage: $0 COMMIT FOLDER}
mkdir -p "${2:?usage: $0 COMMIT FOLDER}"
into=$(cd "$2" && pwd)
cd "$(dirname "$0")/.."
if ! git cat-file -e "$released^{commit}" 2>/dev/null; then
  echo "$0: the released commit, $released, is not in this checkout. Use a full git clone; in a shallow one, run: git fetch --unshallow" >&2
  exit 1
fi
git archive "$released" | tar -x -C "$into"
