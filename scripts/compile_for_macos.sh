#!/usr/bin/env bash
# Compiles the engine, its tests and the Python module for macOS on Arm: compile_for_macos.sh JOBS
#
# Zig brings Clang, libc++ and macOS's headers. The libraries' headers are conda-forge's for Linux,
# so nothing is linked or run.
set -euo pipefail
cd "$(dirname "$0")/.."
build=$PWD/build/macos
libraries=$build/libraries

scripts/wheel_libraries.py "$libraries" gtest
ffmpegs=("$libraries"/ffmpeg/*/lib/pkgconfig)

compiler=$build/c++
printf '#!/bin/sh\nexec python -m ziglang c++ -target aarch64-macos.14.0 "$@" -O0 -g0\n' >"$compiler"
chmod +x "$compiler"

# The system is given as Linux, because for Darwin CMake would look for Apple's tools.
PKG_CONFIG_LIBDIR=$libraries/lib/pkgconfig:$libraries/share/pkgconfig:${ffmpegs[-1]} \
  cmake -S . -B "$build" -G Ninja --log-level=WARNING -DSTOKER_UNITY=ON -DSTOKER_TESTS=ON \
  -DSTOKER_PYTHON=ON -DSTOKER_LIBRARY=OFF -DSTOKER_CUDA=OFF \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_CXX_COMPILER="$compiler" -DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY \
  -DCMAKE_PREFIX_PATH="$libraries" -DPython_EXECUTABLE="$(type -P python)"
ninja -C "$build" -t targets all | sed -n 's/\.o: CXX.*/.o/p' | xargs ninja -C "$build" -j "$1" -k 0
