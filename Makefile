# The front door. CMakeLists.txt and CMakePresets.json describe the build.
#
#   make              build/saker
#   make demo         a first answer from a small model
#   make install      the command, the library and the manual, under PREFIX (/usr/local)
#   make deb          the same as a Debian package, in build/
#   make test         the C tests, then the end-to-end tests; PRESET=sanitize for ASan and UBSan
#   make test-threads the threaded C tests and the concurrent server tests, under TSan
#   make test-arm     the Arm kernels' checker, cross-built and run under qemu-user (Linux)
#   make fuzz         libFuzzer on FUZZ_TARGETS (all), each for FUZZ_SECONDS (600) (Linux)
#   make test-gpu     the GPU back end against the CPU; it needs ggml (see docs/gpu.md)
#   make bench        Saker beside its peers, into docs/performance.md, which explains its variables
#   make lint         formatting, static analysis and types
#   make format       rewrite the sources in the project's style
#   make clean        delete build/
#
# All but the first and the last begin by installing the system packages that are missing.

PRESET ?= test
PREFIX ?= /usr/local
FUZZ_SECONDS ?= 600
JOBS ?= $(shell nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)

BUILD := $(if $(filter sanitize,$(PRESET)),build/sanitize,build)
# The sanitizers have nothing to find in the web page's or the benchmarks' scripts, or in the proxy,
# and other programs cannot load a library that was built with them. Failing each read starts the
# command hundreds of times.
UNSANITIZED := page* benchmark.py serving_bench.py replicas.py installed* failing_reads.py
SKIPPED := $(if $(filter sanitize,$(PRESET)),$(UNSANITIZED:%=--ignore-glob='*/test_%'))
VENV := build/venv
PACKAGES := tools/install-packages.sh
DEMO := --model HuggingFaceTB/SmolLM2-360M-Instruct --bits 4
PEERS = $(if $(LLAMA_CPP),--llama-cpp $(LLAMA_CPP)) $(if $(OPENVINO),--openvino $(OPENVINO)) \
    $(if $(IK_LLAMA_CPP),--ik-llama-cpp $(IK_LLAMA_CPP))
C_FILES = $(shell find include src app bench examples tests -name '*.[ch]')
TYPED_PYTHON = $(shell find . -name '*.py' -not -path './build*' -not -path './tests/*' -not -path './.*')

# Containers often set this, and every test process would then compile its libraries anew.
unexport PYTHONDONTWRITEBYTECODE

MAKEFLAGS += --no-print-directory
.PHONY: all install deb demo test test-gpu test-threads test-arm fuzz bench lint format clean
.NOTPARALLEL:

all:
	@$(PACKAGES) --check build
	cmake --preset default --log-level=warning $(CMAKE_FLAGS)
	cmake --build build --parallel $(JOBS) --target saker_cli

demo:
	@$(PACKAGES) build
	@$(MAKE) all
	build/saker run $(DEMO) --prompt 'Explain in two sentences why the sky is blue.'
	@printf '%s\n' '' 'Try next:' \
	    '  build/saker chat $(DEMO)' \
	    '  build/saker serve $(DEMO)' \
	    '  build/saker bench $(DEMO)' \
	    '  build/saker chat     # the default model: larger and better, a 3.4 GB download' \
	    '  build/saker --help'

install:
	@$(PACKAGES) build
	cmake --preset default --log-level=warning -DCMAKE_INSTALL_PREFIX=$(PREFIX) $(CMAKE_FLAGS)
	cmake --build build --parallel $(JOBS) --target installed
	cmake --install build

deb:
	@$(PACKAGES) build deb
	cmake --preset default --log-level=warning -DCMAKE_INSTALL_PREFIX=/usr $(CMAKE_FLAGS)
	cmake --build build --parallel $(JOBS) --target installed
	cd build && cpack

test:
	@$(PACKAGES) build test
	@$(MAKE) all $(VENV)/requirements.txt
	cmake --preset $(PRESET) --log-level=warning $(CMAKE_FLAGS)
	cmake --build $(BUILD) --parallel $(JOBS)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error
	SAKER_BUILD=$(BUILD) $(VENV)/bin/python -m pytest --numprocesses $(JOBS) --maxprocesses 4 \
	    --dist loadfile $(SKIPPED) $(PYTEST_FLAGS)

test-threads:
	@$(PACKAGES) build test
	@$(MAKE) all $(VENV)/requirements.txt
	cmake --preset thread --log-level=warning $(CMAKE_FLAGS)
	cmake --build build/thread --parallel $(JOBS) --target saker_cli threaded_tests
	ctest --test-dir build/thread --label-regex threaded --parallel $(JOBS) --output-on-failure \
	    --no-tests=error
	SAKER_BUILD=build/thread $(VENV)/bin/python -m pytest tests/e2e/test_server_threads.py \
	    $(PYTEST_FLAGS)

fuzz:
	@$(PACKAGES) build test fuzz
	@$(MAKE) all $(VENV)/requirements.txt
	cmake --preset fuzz --log-level=warning $(CMAKE_FLAGS)
	cmake --build build/fuzz --parallel $(JOBS) --target fuzz
	$(VENV)/bin/python tests/fuzz/run.py --seconds $(FUZZ_SECONDS) $(FUZZ_TARGETS)

bench:
	@$(PACKAGES) build test
	@$(MAKE) all $(VENV)/requirements.txt
	cmake --build build --target saker_limits
	$(VENV)/bin/python -m bench $(PEERS) $(BENCH_FLAGS)

test-arm:
	@$(PACKAGES) build arm
	cmake --preset arm --log-level=warning $(CMAKE_FLAGS)
	cmake --build build/arm --parallel $(JOBS)
	ctest --test-dir build/arm --output-on-failure --no-tests=error

# With no GPU, GGML_VK_VISIBLE_DEVICES=0 lets ggml take Mesa's software driver.
test-gpu:
	@$(PACKAGES) build test
	@$(MAKE) $(VENV)/requirements.txt
	cmake --preset test -B build/gpu --log-level=warning -DSAKER_GPU=ON $(CMAKE_FLAGS)
	cmake --build build/gpu --parallel $(JOBS) --target saker_cli gpu_tests
	SAKER_BUILD=build/gpu SAKER_TEST_GPU=1 $(VENV)/bin/python -m pytest tests/e2e/test_gpu.py \
	    $(PYTEST_FLAGS)

lint:
	@$(PACKAGES) build test lint
	@$(MAKE) $(VENV)/requirements-lint.txt
	cmake --preset test -B build/lint --log-level=warning $(CMAKE_FLAGS)
	@echo clang-format --dry-run; clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(if $(TYPED_PYTHON),$(VENV)/bin/mypy --strict --config-file tools/mypy.ini $(TYPED_PYTHON))
	@echo clang-tidy; printf '%s\n' $(filter-out src/kernel/arm/%,$(filter %.c,$(C_FILES))) | \
	    if grep -q backend/ggml/ build/lint/compile_commands.json; then cat; \
	    else grep -Ev '^(src/backend/ggml|tests/gpu)/'; fi | \
	    xargs -P $(JOBS) -n 4 clang-tidy -p build/lint --quiet --extra-arg=-fno-caret-diagnostics

format:
	@$(PACKAGES) test lint
	@$(MAKE) $(VENV)/requirements-lint.txt
	@echo clang-format -i; clang-format -i $(C_FILES)
	$(VENV)/bin/ruff check --select I --fix
	$(VENV)/bin/ruff format

clean:
	rm -rf build

# A copy of a requirements file in the environment marks it as installed.
$(VENV)/%.txt: tests/%.txt tests/requirements.txt
	test -x $(VENV)/bin/pip || python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --no-compile --disable-pip-version-check --requirement $<
	@cp $< $@
