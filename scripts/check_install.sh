#!/usr/bin/env bash
# Installs a wheel, a source archive or a git URL into a new environment outside the checkout, and
# runs the main job there: check_install.sh PACKAGE
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
package=$1
if [ -e "$package" ]; then package=$(realpath "$package"); fi
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
unset PYTHONPATH

python3 -m venv venv
venv/bin/pip install -q --disable-pip-version-check "$package" pillow
venv/bin/python "$scripts/smoke_test.py"
