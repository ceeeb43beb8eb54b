# The front door; docs/building.md has the details.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
SETUP ?= auto
CMAKE_FLAGS ?=
PYTHON = .deps/venv/bin/python

SHELL := scripts/shell.sh
export SETUP
export TREADLE_BUILD := $(BUILD)
export PYTHONPATH := $(CURDIR)/bindings/python
export CMAKE_GENERATOR ?= $(if $(shell command -v ninja),Ninja,Unix Makefiles)

CONFIGURE = cmake -S . $(if $(filter none,$(SETUP)),-DTREADLE_FETCH=none) $(CMAKE_FLAGS)
COMPILE = MAKEFLAGS=-s cmake --build
CTEST = ctest -j $(JOBS) --output-on-failure
PYTEST = $(PYTHON) -m pytest -q -n $(JOBS) --dist loadfile
sources = $(shell git ls-files --cached --others --exclude-standard $(1))

.PHONY: all run install test test-all test-slow test-exhaustive test-extra sanitize lint lint-extra clean
.PHONY: setup setup-test setup-all configure python python-all
.NOTPARALLEL:

all: configure
	@$(COMPILE) $(BUILD) -j $(JOBS)

run: configure
	@$(COMPILE) $(BUILD) -j $(JOBS) --target example_hello
	$(BUILD)/bin/examples/hello

install: configure
	@$(COMPILE) $(BUILD) -j $(JOBS) --target treadle_installed
	cmake --install $(BUILD) --prefix "$(PREFIX)"

test: setup-test all python
	$(CTEST) --test-dir $(BUILD) -LE slow --no-tests=error
	$(PYTEST) -m "not slow"

test-all: setup-all test test-slow sanitize test-extra

test-slow: setup-all all python-all
	$(CTEST) --test-dir $(BUILD) -L slow
	$(PYTEST) -m "slow and not exhaustive"

test-exhaustive: setup-all all python-all
	$(PYTEST) -m exhaustive

sanitize: setup
	$(CONFIGURE) -B $(BUILD)/sanitize -DTREADLE_SANITIZE=address,undefined \
		-DCMAKE_BUILD_TYPE=Debug -DCMAKE_C_FLAGS_DEBUG="-O1 -g1"
	@$(COMPILE) $(BUILD)/sanitize -j $(JOBS) --target treadle_tests
	$(CTEST) --test-dir $(BUILD)/sanitize -LE slow --no-tests=error

lint: setup-all configure python lint-extra
	@clang-format --dry-run --Werror $(call sources,'*.c' '*.h' '*.cpp' '*.hpp')
	$(PYTHON) scripts/tidy.py $(BUILD) $(JOBS)
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m ruff check
	@$(PYTHON) -m mypy $(call sources,'*.py' ':!tests')

clean:
	rm -rf $(BUILD)

setup:
	@scripts/setup.sh build

setup-test:
	@scripts/setup.sh test

setup-all:
	@scripts/setup.sh all

configure: setup
	@$(CONFIGURE) -B $(BUILD)

# A PYTHON of the caller's own is taken to have the packages.
ifeq ($(origin PYTHON),file)
python: .deps/venv/requirements.txt
python-all: python .deps/venv/requirements-slow.txt
endif

.deps/venv/%.txt: tests/%.txt
	@python3 -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "The tests need Python 3.11 or later with venv: sudo apt-get install python3-venv" >&2; exit 1; }
	test -e $(PYTHON) || python3 -m venv .deps/venv
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-compile -r $<
	@cp $< $@

# llm, bench and web; these may also add to test-extra and lint-extra.
-include $(wildcard tools/*/*.mk bench/*.mk bindings/*/*.mk tests/*/*.mk examples/*.mk)
