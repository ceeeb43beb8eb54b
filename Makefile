# The front door; docs/building.md has the details.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

.PHONY: all configure test install clean

all: configure
	cmake --build $(BUILD) -j $(JOBS)

configure:
	cmake -S . -B $(BUILD)

test: all
	ctest --test-dir $(BUILD) -j $(JOBS) --output-on-failure -LE slow

install: all
	cmake --install $(BUILD) --prefix $(PREFIX)

clean:
	rm -rf $(BUILD)
