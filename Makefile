# Each target installs what it needs and says so. docs/development.md describes them.

VENV ?= .venv
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.NOTPARALLEL:
MAKEFLAGS += --no-print-directory

# conda-forge's packages go here where apt cannot be used. Otherwise the folder does not exist.
conda := $(CURDIR)/build/conda
export PATH := $(abspath $(VENV))/bin:$(conda)/bin:$(PATH)
export CMAKE_PREFIX_PATH := $(conda):$(CMAKE_PREFIX_PATH)
export PYTHONPATH := $(CURDIR)/python
# uv installs no bytecode. Where this is set, each process would compile the frameworks anew.
unexport PYTHONDONTWRITEBYTECODE

python := $(abspath $(VENV))/bin/python
system_packages := scripts/system_packages.sh
python_packages := scripts/python_packages.sh "$(VENV)"
configure := cmake -S . -G Ninja --log-level=WARNING -DSTOKER_UNITY=ON
test_lists := $(filter-out %/arm %/lint,$(basename $(wildcard requirements/*.apt)))
pytest := "$(python)" -m pytest -q -n $(JOBS) --maxprocesses 4 --dist loadfile
cpp_files = $(shell find $(wildcard benchmarks bindings cuda examples ffmpeg fuzz include src tests) \
	-name '*.h' -o -name '*.cpp' -o -name '*.cu' -o -name '*.cuh')

.PHONY: help demo test test-all test-oldest test-cpp test-gpu test-arm test-install stress bench \
	lint format sanitize compile-macos wheel build setup setup-test setup-lint clean

help:
	@echo 'make demo      run the main job beside a Pillow loop (DATA=folder for your own photos)'
	@echo 'make test      run the C++ and Python tests (test-all adds the slow ones)'
	@echo 'make bench     race the peers (ONLY=workload for one)'
	@echo 'make lint      run the formatters, the linters and the type checker'

demo: build
	@$(python_packages) -r requirements/demo.txt
	@"$(python)" -m benchmarks.demo $(if $(DATA),"$(DATA)")

test: test-cpp setup-test
	$(pytest) -m 'not slow'

test-all: test-cpp setup-test
	@$(python_packages) $(addprefix -r ,$(wildcard requirements/slow-*.txt)) \
		--override requirements/overrides.txt
	$(pytest)

# The old releases go in a folder of their own, ahead of the environment's.
test-oldest: build setup-test
	@$(python_packages) --target build/oldest -r requirements/oldest.txt
	PYTHONPATH="$$PYTHONPATH:$(CURDIR)/build/oldest" $(pytest) -m 'not slow' -k 'not tensorflow and not tf_' \
		tests/python/engine/test_{loader,dataset_processes}.py tests/python/commands \
		tests/python/distributed/test_data_loader_workers.py \
		tests/python/frameworks/test_framework_tensors.py

test-cpp: build
	build/release/stoker_tests --gtest_brief=1

stress: sanitize-address test-cpp setup-test
	scripts/stress.sh

test-gpu: build setup-test
	scripts/test_gpu.sh

bench: build
	@$(python_packages) -r requirements/bench.txt
	@"$(python)" -m benchmarks $(ONLY) $(if $(DATA),--photos "$(DATA)") \
		$(if $(VIDEOS),--videos "$(VIDEOS)")
	@if [ -z "$(ONLY)" ] && nvidia-smi --list-gpus 2>/dev/null; then \
		$(python_packages) torch torchvision; "$(python)" -m benchmarks.gpu; fi

lint: build setup-lint
	clang-format --dry-run --Werror $(cpp_files)
	ruff check .
	ruff format --check .
	mypy
	scripts/clang_tidy.py build/release $(JOBS)

format: setup-lint
	clang-format -i $(cpp_files)
	ruff check --fix-only .
	ruff format .

sanitize: sanitize-address sanitize-thread

# Older compilers' sanitizers crash at random under newer kernels' address randomisation.
sanitize-address sanitize-thread: sanitize-%: sanitized-%
	scripts/run_sharded.sh $(JOBS) $(shell setarch -R echo setarch -R 2>/dev/null) \
		build/$*/stoker_tests

sanitized-address: sanitizers := address,undefined
sanitized-thread: sanitizers := thread
sanitized-address sanitized-thread: sanitized-%:
	@$(system_packages) requirements/build
	$(configure) -B build/$* -DSTOKER_SANITIZE=$(sanitizers) -DSTOKER_TESTS=ON \
		-DSTOKER_LIBRARY=OFF -DSTOKER_CUDA=OFF
	cmake --build build/$* -j $(JOBS)

test-arm:
	@$(system_packages) requirements/build requirements/arm
	@scripts/arm_sysroot.sh
	$(configure) -B build/arm --toolchain cmake/aarch64-linux-gnu.cmake -DSTOKER_TESTS=ON \
		-DSTOKER_LIBRARY=OFF -DSTOKER_CUDA=OFF -DSTOKER_VIDEO=OFF
	cmake --build build/arm -j $(JOBS)
	scripts/run_sharded.sh $(JOBS) qemu-aarch64 -cpu neoverse-n1 -L build/arm-sysroot \
		build/arm/stoker_tests

compile-macos:
	@$(system_packages) requirements/build
	@$(python_packages) -r requirements/build.txt -r requirements/macos.txt
	scripts/compile_for_macos.sh $(JOBS)

wheel:
	@$(python_packages) -r requirements/wheel.txt
	scripts/build_wheel.sh

test-install: wheel
	@$(system_packages) requirements/build
	scripts/check_install.sh dist/stoker-*.whl torchvision opencv-python-headless \
		$(if $(filter x86_64,$(shell uname -m)),tensorflow-cpu,tensorflow)
	scripts/check_install.sh dist/stoker-*.tar.gz
	scripts/check_install.sh "git+file://$(CURDIR)"

with_tests := ON
demo bench: with_tests := OFF
build: setup
	$(configure) -B build/release -DSTOKER_PYTHON=ON -DSTOKER_TESTS=$(with_tests) \
		-DPython_EXECUTABLE="$(python)"
	cmake --build build/release -j $(JOBS)

# CMake writes the module into python/stoker, so the editable install only has to point there.
setup:
	@$(system_packages) requirements/build
	@$(python_packages) -r requirements/build.txt
	@$(python_packages) --no-build-isolation -C wheel.cmake=false -C editable.mode=inplace -e .

setup-test:
	@$(system_packages) $(test_lists)
	@$(python_packages) $(addprefix -r ,$(wildcard requirements/test*.txt)) \
		--override requirements/overrides.txt

# mypy reads the annotations of the packages that the tests install.
setup-lint: setup-test
	@$(system_packages) requirements/lint
	@$(python_packages) -r requirements/lint.txt

clean:
	rm -rf build dist python/stoker/*.so python/stoker/_core.pyi python/stoker/ops.pyi
