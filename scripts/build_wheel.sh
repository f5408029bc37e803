#!/usr/bin/env bash
# Builds the source archive, and from it a self-contained Linux wheel for this Python, into dist/.
set -euo pipefail
cd "$(dirname "$0")/.."
libraries=$PWD/build/wheel-libraries
unrepaired=build/wheel

conda_platform=$(uname -m | sed 's/x86_64/64/')
scripts/wheel_libraries.py "$libraries" cxx-compiler "sysroot_linux-$conda_platform=2.28"

rm -rf "$unrepaired" dist
CXX=$libraries/bin/c++ PKG_CONFIG=$libraries/bin/pkg-config CMAKE_PREFIX_PATH=$libraries \
  python -m build --outdir "$unrepaired" -C cmake.define.STOKER_BUNDLE="$libraries"
LD_LIBRARY_PATH=$libraries/lib auditwheel repair --strip -w dist "$unrepaired"/*.whl
cp "$unrepaired"/*.tar.gz dist
ls -l dist
