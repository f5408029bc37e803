#!/usr/bin/env bash
# Builds the fuzzers with Clang under ASan and UBSan, writes their seeds and runs them side by side.
#
#   fuzz/run.sh [SECONDS [NAME...]]     by default 1200 seconds of each
#
# Corpora, logs and the inputs that failed are kept in build/fuzz. The seeds of images and labels
# are written with the environment that `make test` sets up, or with $PYTHON.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-1200}
names=("${@:2}")
[ ${#names[@]} -gt 0 ] ||
  names=(jpeg_parser jpeg_decoder gpu_skim seek_index png bmp pnm tiff gif coco tfrecord example tar npy
    timm_policy parquet zip yolo voc video_bitstream)
build=build/fuzz

cmake -S . -B $build -G Ninja --log-level=WARNING -DSTOKER_UNITY=ON \
  -DCMAKE_CXX_COMPILER="${CXX:-clang++}" \
  -DSTOKER_FUZZ=ON -DSTOKER_SANITIZE=address,undefined -DSTOKER_LIBRARY=OFF -DSTOKER_CUDA=OFF

# Each family has its own writer of seeds.
folder_of() { [ -f "fuzz/records/$1_fuzzer.cpp" ] && echo fuzz/records || echo fuzz; }
for name in "${names[@]}"; do
  cmake --build $build --target "${name}_fuzzer"
  case $name in
  png | bmp | pnm | tiff | gif | coco | yolo | voc)
    PYTHONPATH=python "${PYTHON:-.venv/bin/python}" fuzz/write_image_seeds.py $build/corpus
    ;;
  parquet | zip) "${PYTHON:-.venv/bin/python}" "fuzz/records/write_${name}_seeds.py" $build/corpus ;;
  timm_policy | video_bitstream) mkdir -p "$build/corpus/$name" ;;
  *)
    [ "$(folder_of "$name")" = fuzz ] && writer=write_seeds || writer=write_record_seeds
    cmake --build $build --target $writer
    "$build/$(folder_of "$name")/$writer" $build/corpus
    ;;
  esac
done

runs=()
for name in "${names[@]}"; do
  "$build/$(folder_of "$name")/${name}_fuzzer" "$build/corpus/$name" -max_len=16384 \
    -max_total_time="$seconds" -timeout=60 -print_final_stats=1 \
    -artifact_prefix="$build/$name-" >"$build/$name.log" 2>&1 &
  runs+=($!)
done
trap 'kill "${runs[@]}" 2>/dev/null || true' INT TERM

status=0
for i in "${!names[@]}"; do
  log=$build/${names[i]}.log
  if wait "${runs[i]}"; then
    echo "${names[i]}: $(grep '^Done' "$log")"
  else
    echo "${names[i]}: failed; see $log"
    status=1
  fi
done
exit $status
