#!/bin/sh
# Makes the example's repository in a new temporary folder, and prints its path.
set -eu
example=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"
cp -R "$example/repository/." .
git init --quiet --initial-branch=main
git add --all
git -c user.name=example -c user.email=example@localhost commit --quiet --no-gpg-sign -m "Start the shop"
cp "$example/uncommitted/search.mjs" src/
pwd
