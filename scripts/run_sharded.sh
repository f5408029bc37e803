#!/usr/bin/env bash
# Runs a GoogleTest program in several processes at once: run_sharded.sh COUNT COMMAND...
set -euo pipefail
export GTEST_TOTAL_SHARDS=$1 GTEST_BRIEF=1
shift

shards=()
for ((index = 0; index < GTEST_TOTAL_SHARDS; index++)); do
  GTEST_SHARD_INDEX=$index "$@" &
  shards+=($!)
done
status=0
for shard in "${shards[@]}"; do wait "$shard" || status=$?; done
exit "$status"
