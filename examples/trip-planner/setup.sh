#!/bin/sh
# Makes the example's repository in a new temporary folder, and prints its path.
set -eu
example=$(cd "$(dirname "$0")" && pwd)
cd "$(mktemp -d)"
cp -R "$example/repository/." .
# Under their true name, an agent that has this package installed would list these as skills of its own.
for skill in .agents/skills/*; do mv "$skill/instructions.md" "$skill/SKILL.md"; done
git init --quiet --initial-branch=main
git add --all
git -c user.name=example -c user.email=example@localhost commit --quiet --no-gpg-sign -m "Add the travel team"
pwd
