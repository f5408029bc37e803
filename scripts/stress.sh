#!/usr/bin/env bash
# Runs the stress scenarios at full size, and the tests of damaged input, failing servers and
# import orders, under caps on memory and time: stress.sh [PYTEST_ARGUMENT...]
set -euo pipefail
cd "$(dirname "$0")/.."
gigabytes_a_process=8
minutes_a_test=15

ulimit -d $((gigabytes_a_process << 20))
tests=tests/python
STOKER_STRESS=1 exec python -m pytest -q -rsP --show-capture=stdout --timeout $((minutes_a_test * 60)) \
  $tests/{formats,jpeg,records,engine,stress,video} \
  $tests/frameworks/test_framework_tensors.py::test_the_order_of_imports_changes_no_pixel "$@"
