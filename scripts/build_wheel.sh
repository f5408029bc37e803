#!/usr/bin/env bash
# Builds the source archive, and from it a self-contained Linux wheel for this Python, into dist/.
set -euo pipefail
cd "$(dirname "$0")/.."
libraries=$PWD/build/wheel-libraries
unrepaired=build/wheel

# GCC 13 is the newest that every nvcc since 12.4 takes.
conda_platform=$(uname -m | sed 's/x86_64/64/')
scripts/wheel_libraries.py "$libraries" gxx=13 "sysroot_linux-$conda_platform=2.28"

rm -rf "$unrepaired" dist
CXX=$libraries/bin/c++ CUDAHOSTCXX=$libraries/bin/c++ \
  PKG_CONFIG=$libraries/bin/pkg-config CMAKE_PREFIX_PATH=$libraries \
  python -m build --outdir "$unrepaired" -C cmake.define.STOKER_BUNDLE="$libraries"
# Naming the platform makes this fail if anything in the wheel needs a newer system.
# FFmpeg stays out: the video modules load the one that the user has installed.
auditwheel repair --plat "manylinux_2_28_$(uname -m)" --strip --exclude 'libav*' \
  -w dist "$unrepaired"/*.whl
cp "$unrepaired"/*.tar.gz dist
ls -l dist
