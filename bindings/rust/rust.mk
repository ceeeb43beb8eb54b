# The wgpu driver and the crate; docs/rust.md and docs/tensor-cores.md have the details.
export CARGO_TARGET_DIR ?= $(abspath $(BUILD))/cargo
# The checks share the driver's build of wgpu, and gain nothing from optimising the crate itself.
CARGO_FLAGS = --locked --release --config profile.release.package.treadle.opt-level=0
CRATE = $(CARGO_FLAGS) --package treadle --features onnx,llm
# Debian's lavapipe has no cooperative matrices. With a GPU that has them, set WITH_CORES to nothing.
WITH_CORES ?= VK_DRIVER_FILES=$$(echo $(CURDIR)/.deps/lavapipe/share/vulkan/icd.d/lvp_icd.*.json)

.PHONY: driver test-driver test-rust lint-rust matrix-adapter

# CMake leaves the target out where there is no cargo.
driver: configure
	@if [ -e $(BUILD)/bindings/rust/has_driver ]; then $(COMPILE) $(BUILD) --target treadle_driver; fi

bench: driver

matrix-adapter:
	@[ -z '$(WITH_CORES)' ] || [ -d .deps/lavapipe ] || micromamba create --yes --quiet --prefix $(CURDIR)/.deps/lavapipe \
		--override-channels -c conda-forge mesa-lavapipe libvulkan-loader

test-extra: test-driver test-rust

test-driver: all driver python matrix-adapter
	TREADLE_DRIVER=wgpu $(CTEST) --test-dir $(BUILD) -L gpu -LE slow --no-tests=error
	$(PYTHON) -m pytest -q tests/driver/test_driver.py
	$(WITH_CORES) $(PYTHON) -m pytest -q -n $(JOBS) tests/driver/test_tensor_cores.py

test-rust: setup-all python-all matrix-adapter
	cargo test $(CRATE)
	TREADLE_TEST_CHAT=$$($(PYTHON) tests/python/llm_chat.py) $(WITH_CORES) cargo test $(CRATE) --test all -- --ignored

lint-extra: lint-rust
lint-rust: setup-all
	cargo fmt --all --check
	cargo clippy $(CRATE) --all-targets -- -D warnings
	cargo clippy $(CARGO_FLAGS) --package treadle-driver -- -D warnings
	cargo clippy $(CARGO_FLAGS) --package treadle --no-default-features --features wgpu-31 --all-targets -- -D warnings
