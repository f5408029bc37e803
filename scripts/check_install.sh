#!/usr/bin/env bash
# Installs a wheel, a source archive or a git URL into a new environment outside the checkout, and
# runs the main job there: check_install.sh PACKAGE [NEIGHBOUR...]
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
package=$1
shift
if [ -e "$package" ]; then package=$(realpath "$package"); fi
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
unset PYTHONPATH

STOKER_SETUP='' "$scripts/python_packages.sh" venv pillow "$@"
echo "pip install $package"
venv/bin/pip install -q --disable-pip-version-check "$package"
venv/bin/python "$scripts/smoke_test.py"
