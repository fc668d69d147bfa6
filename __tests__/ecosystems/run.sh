#!/usr/bin/env bash
# Runs the ecosystems suite. A tool that is not on PATH comes from conda-forge, into a cache outside the repository.
set -euo pipefail
cd "$(dirname "$0")/../.."
export ECOSYSTEMS_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/orchestrate-ci/ecosystems

for pair in go:go-nocgo cc:c-compiler cargo:rust make:make javac:openjdk mvn:maven gradle:gradle python3:python mise:mise direnv:direnv; do
  program=${pair%:*} folder=$ECOSYSTEMS_CACHE/${pair#*:}
  if command -v "$program" >/dev/null; then continue; fi
  [[ -x $folder/bin/$program ]] || micromamba create -y -q -p "$folder" -c conda-forge "${pair#*:}"
  PATH=$PATH:$folder/bin
done

venv=$ECOSYSTEMS_CACHE/venv
if ! cmp -s __tests__/ecosystems/requirements.txt "$venv/requirements.txt"; then
  python3 -m venv --clear "$venv"
  "$venv/bin/pip" install -q -r __tests__/ecosystems/requirements.txt
  cp __tests__/ecosystems/requirements.txt "$venv"
fi
PATH=$venv/bin:$PATH

npm ci --prefix __tests__/ecosystems
exec npm run --silent jest -- --selectProjects ecosystems "$@"
