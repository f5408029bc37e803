#!/usr/bin/env bash
# The checks that need a GPU: the tests, every kernel under compute-sanitizer, and the
# benchmark. The package is already built.
set -euo pipefail
cd "$(dirname "$0")/.."
nvidia-smi --list-gpus # fails where the tests would only skip
python -m pytest -q tests/gpu
python -m pytest -q tests/python/dataloader -k gpu
for tool in memcheck racecheck initcheck; do
  compute-sanitizer --tool "$tool" --error-exitcode 1 python -m tests.gpu.exercise_kernels
done
python -m benchmarks.gpu "$@"
