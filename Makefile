# The front door. Each target installs what it needs, into .venv and build.
#
#   make run [MODEL=name-or-folder] [QUERY=text] [TEXT=file] [DEVICE=opencl]
#                                                              semantic search, and its speed
#   make test                                                  the C and Python tests
#   make lint                                                  clang-format, clang-tidy, ruff, mypy
#   make bench [FILTER=pattern]                                the benchmarks
#   make dist                                                  the wheel and the sdist, in dist/
#   make fuzz [SECONDS=600]                                    each of the four fuzzers, for so long
#   make test-bochs                                            the AVX-512 kernels, on an emulator

MAKEFLAGS += --no-print-directory
PYTHON ?= python3
SECONDS := 600
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
PIP := "$(VENV)/bin/python" -m pip --quiet --disable-pip-version-check
RUN := "$(VENV)/bin/python"
CMAKE := "$(VENV)/bin/cmake"
CTEST := "$(VENV)/bin/ctest" --output-on-failure --no-tests=error --parallel 2 --test-dir
NO_GPUS := -DFERRULE_OPENCL=OFF -DFERRULE_CUDA=OFF
TEST_BUILD := -G Ninja -DFERRULE_TESTS=ON -DCMAKE_COMPILE_WARNING_AS_ERROR=ON

# The user's words reach the programs as they are: make does not expand them, nor the shell.
$(foreach name,MODEL QUERY TEXT DEVICE FILTER,$(eval override export $(name) := $$(value $(name))))

PACKAGE_SOURCES := CMakeLists.txt $(shell find cmake include src cli python -not -path '*/__pycache__*')
C_FILES = $(shell find include src cli python examples tests bench -name '*.[ch]' -o -name '*.cl' -o -name '*.cu' -o -name '*.hpp')
ONEDNN := $(CURDIR)/build/onednn

.PHONY: run dist test test-c test-races test-qemu test-python test-bochs fuzz \
	lint tidy lint-python format bench clean

run: .venv/ferrule$(if $(findstring opencl,$(DEVICE)),-opencl) .venv/group-example
	@$(RUN) examples/embed.py $${MODEL:+"--model=$$MODEL"} $${QUERY:+"--query=$$QUERY"} \
		$${TEXT:+"--text=$$TEXT"} $${DEVICE:+"--device=$$DEVICE"}

# $(call together,A,B) makes two targets at once. Unlike --jobs, it puts no limit on Ninja.
together = $(MAKE) $(1) & $(MAKE) $(2); status=$$?; wait $$! && exit $$status

test: .venv/tools
	+@$(call together,.venv/group-test,test-c)
	@$(MAKE) test-races $(if $(filter x86_64,$(shell uname -m)),test-qemu) test-python

test-c: build/test/build.ninja
	$(CMAKE) --build build/test
	$(CTEST) build/test

# LLVM's OpenMP tells ThreadSanitizer what it synchronises, which libgomp does not.
test-races: build/races/build.ninja
	$(CMAKE) --build build/races
	FERRULE_NUM_THREADS=3 TSAN_OPTIONS=ignore_noninstrumented_modules=1:allocator_may_return_null=1 \
		$(CTEST) build/races

# Sanitisers do not run under qemu, so these are builds of their own.
test-qemu: build/arm64/build.ninja build/plain/build.ninja
	$(CMAKE) --build build/arm64
	EXPECTED_ISA=neon_i8mm QEMU_CPU=max $(CTEST) build/arm64
	EXPECTED_ISA=neon_dot QEMU_CPU=neoverse-n1 $(CTEST) build/arm64 -R combinations
	EXPECTED_ISA=neon QEMU_CPU=cortex-a53 $(CTEST) build/arm64 -R 'combinations|histogram'
	$(CMAKE) --build build/plain
	EXPECTED_ISA=portable QEMU_CPU=qemu64 $(CTEST) build/plain

test-python: .venv/ferrule-whole .venv/group-test
	scripts/need-packages g++ oclgrind pkg-config
	$(RUN) -m pytest --numprocesses 2 --dist worksteal

test-bochs: .venv/tools
	scripts/need-packages libcmocka-dev
	$(CMAKE) -S . -B build/bochs -G Ninja -DFERRULE_TESTS=ON -DFERRULE_EMULATE_AVX512=OFF
	$(CMAKE) --build build/bochs --target test_kernels test_linear test_histogram
	scripts/run-on-bochs build/bochs/machine build/bochs/tests/c/test_kernels \
		build/bochs/tests/c/test_linear build/bochs/tests/c/test_histogram

fuzz: .venv/ferrule-whole build/test/build.ninja build/fuzz/build.ninja
	$(CMAKE) --build build/fuzz --target fuzz_arguments fuzz_device_strings
	for name in arguments device_strings; do \
		mkdir -p build/fuzz/$$name && build/fuzz/tests/fuzz/fuzz_$$name build/fuzz/$$name \
			-max_total_time=$(SECONDS) -max_len=600 -timeout=10 -artifact_prefix=build/fuzz/ || exit; \
	done
	$(CMAKE) --build build/test --target test_files
	FUZZ_SECONDS=$(SECONDS) build/test/tests/c/test_files
	FUZZ_SECONDS=$(SECONDS) $(RUN) -m pytest tests/python/test_damaged_pickles.py

lint: .venv/ferrule-whole .venv/group-lint build/onednn/lib/libdnnl.so
	scripts/need-packages clang-format clang-tidy libomp-dev libcmocka-dev libclblast-dev
	@clang-format --dry-run --Werror $(C_FILES)
	+@$(call together,lint-python,tidy)

tidy:
	$(RUN) scripts/tidy.py

lint-python:
	$(RUN) -m ruff check
	$(RUN) -m ruff format --check
	$(RUN) -m mypy
	$(RUN) -m mypy.stubtest ferrule._core

format: .venv/group-lint
	@clang-format -i $(C_FILES)
	$(RUN) -m ruff format

# conda-forge's oneDNN needs its own, newer libstdc++, and Python would load the system's first.
bench: .venv/ferrule-whole .venv/group-bench build/onednn/lib/libdnnl.so
	scripts/need-packages libclblast-dev
	$(CMAKE) -S . -B build/bench -G Ninja -DFERRULE_BENCH=ON -Ddnnl_DIR="$(ONEDNN)/lib/cmake/dnnl"
	$(CMAKE) --build build/bench --target bench_native
	PYTHONPATH=examples LD_PRELOAD=build/onednn/lib/libstdc++.so.6 $(RUN) bench/run.py \
		build/bench/bench/libbench_native.so "--filter=$$FILTER"

clean:
	rm -rf build .venv

.venv/tools: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Ferrule needs Python 3.11 or later; name one with PYTHON=")'
	@$(PYTHON) -c 'import ensurepip, sysconfig; open(sysconfig.get_path("include") + "/Python.h")' \
		2>/dev/null || scripts/need-packages python3-venv python3-dev
	@scripts/need-packages libc6-dev ca-certificates
	@test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	@echo "Setting up .venv"
	@$(PIP) install 'pip>=25.1' cmake ninja
	@$(RUN) -c 'import tomllib; print(*tomllib.load(open("$<", "rb"))["build-system"]["requires"], sep="\n")' \
		> .venv/build-requirements.txt
	@$(PIP) install -r .venv/build-requirements.txt
	@touch $@

.venv/group-%: .venv/tools
	@echo "Installing the $* dependencies"
	@$(PIP) install --group $*
	@touch $@

# The system's libraries for files and for OpenCL, which `make run` does without.
.venv/optional-parts: .venv/tools
	scripts/need-packages libjansson-dev ocl-icd-opencl-dev pocl-opencl-icd
	@touch $@

.venv/ferrule-opencl: .venv/optional-parts
.venv/ferrule .venv/ferrule-opencl: .venv/tools $(PACKAGE_SOURCES)
	@echo "Building Ferrule"
	@$(PIP) install --no-build-isolation --no-deps -Cbuild-dir=build/python .
	@rm -f .venv/ferrule-whole
	@touch $@ .venv/ferrule

# The tests and the benchmarks run on the very wheel that would be released.
dist: .venv/ferrule-whole
.venv/ferrule-whole: .venv/optional-parts .venv/group-test $(PACKAGE_SOURCES)
	@echo "Building Ferrule"
	scripts/build-release
	@$(PIP) install --force-reinstall --no-deps dist/*.whl
	@touch $@ .venv/ferrule .venv/ferrule-opencl

build/test/build.ninja: .venv/optional-parts
	scripts/need-packages libcmocka-dev libsimde-dev
	$(CMAKE) -S . -B build/test $(TEST_BUILD) -DFERRULE_SANITIZE=ON \
		-DCMAKE_BUILD_TYPE=RelWithDebInfo '-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O2 -g1 -DNDEBUG'
	@touch $@

build/races/build.ninja: OPTIONS := -DCMAKE_C_FLAGS=-fsanitize=thread
build/fuzz/build.ninja: OPTIONS := -DFERRULE_SANITIZE=ON -DFERRULE_LIBFUZZER=ON
build/races/build.ninja build/fuzz/build.ninja: .venv/optional-parts
	scripts/need-packages clang libclang-rt-dev libomp-dev libcmocka-dev
	$(CMAKE) -S . -B $(@D) $(TEST_BUILD) $(NO_GPUS) $(OPTIONS) -DCMAKE_C_COMPILER=clang -DFERRULE_SIMD=OFF \
		-DCMAKE_BUILD_TYPE=RelWithDebInfo '-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O1 -g1'
	@touch $@

build/plain/build.ninja: .venv/tools
	scripts/need-packages libcmocka-dev qemu-user
	$(CMAKE) -S . -B build/plain $(TEST_BUILD) -DFERRULE_EMULATE_AVX512=OFF -DFERRULE_FILES=OFF $(NO_GPUS) \
		-DCMAKE_SYSTEM_NAME=Linux \
		-DCMAKE_SYSTEM_PROCESSOR=x86_64 -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-x86_64
	@touch $@

build/arm64/build.ninja: .venv/tools
	scripts/need-packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	scripts/fetch-arm64-packages build/arm64-root libcmocka0 libcmocka-dev
	$(CMAKE) -S . -B build/arm64 $(TEST_BUILD) -DFERRULE_FILES=OFF $(NO_GPUS) -DCMAKE_SYSTEM_NAME=Linux \
		-DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
		-DCMAKE_PREFIX_PATH="$(CURDIR)/build/arm64-root/usr" \
		'-DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64;-L;/usr/aarch64-linux-gnu'
	@touch $@

build/onednn/lib/libdnnl.so:
	@command -v micromamba >/dev/null || \
		{ echo "oneDNN 3 comes from conda-forge, so this needs micromamba." >&2; exit 1; }
	micromamba create --quiet --yes --prefix "$(ONEDNN)" --channel conda-forge 'onednn=3.*=omp*'
