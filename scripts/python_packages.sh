#!/usr/bin/env bash
# Makes a virtual environment and installs what it lacks: python_packages.sh VENV PIP_ARGUMENT...
#
# uv does the installing, being many times quicker than pip. STOKER_SETUP=none installs nothing.
set -euo pipefail
venv=$1
shift
[ "${STOKER_SETUP:-}" != none ] || exit 0

if [ ! -x "$venv/bin/uv" ]; then
  echo "Making a Python environment in $venv"
  "${PYTHON:-python3}" -m venv "$venv"
  "$venv/bin/python" -m pip install -q --disable-pip-version-check uv
fi

# uv reads none of pip's settings, so pass on a mirror, and trust the system's certificates.
index=${PIP_INDEX_URL:-$("$venv/bin/python" -m pip config get global.index-url 2>/dev/null || true)}
if [ -n "$index" ]; then export UV_DEFAULT_INDEX=${UV_DEFAULT_INDEX:-$index}; fi
export UV_SYSTEM_CERTS=${UV_SYSTEM_CERTS:-true} UV_HTTP_TIMEOUT=${UV_HTTP_TIMEOUT:-300}

echo "Python packages in $venv: $*"
"$venv/bin/uv" pip install -q --python "$venv/bin/python" "$@"
