# The wgpu driver and the crate; docs/rust.md and docs/tensor-cores.md have the details.
export CARGO_TARGET_DIR ?= $(abspath $(BUILD))/cargo
# The tests share the driver's build of wgpu, and gain nothing from optimising the crate itself.
CRATE = --locked --release --config profile.release.package.treadle.opt-level=0 --package treadle --features onnx,llm
# Debian's lavapipe has no cooperative matrices. With a GPU that has them, set WITH_CORES to nothing.
WITH_CORES ?= VK_DRIVER_FILES=$$(echo $(CURDIR)/.deps/lavapipe/share/vulkan/icd.d/lvp_icd.*.json)

.PHONY: driver test-rust test-driver lint-rust matrix-adapter

# CMake leaves the target out where there is no cargo.
driver: configure
	@if [ -e $(BUILD)/bindings/rust/has_driver ]; then $(COMPILE) $(BUILD) --target treadle_driver; fi

bench: driver

matrix-adapter:
	@[ -z '$(WITH_CORES)' ] || [ -d .deps/lavapipe ] || micromamba create --yes --quiet --prefix $(CURDIR)/.deps/lavapipe \
		--override-channels -c conda-forge mesa-lavapipe libvulkan-loader

test-extra: test-driver test-rust

test-driver: all driver python matrix-adapter
	TREADLE_DRIVER=wgpu $(PYTEST) --on=gpu -m "not slow" $(addprefix tests/python/test_,device.py hardening.py files.py debugging.py)
	$(WITH_CORES) $(PYTHON) -m pytest -q -n $(JOBS) tests/driver/test_tensor_cores.py

test-rust: setup-all python-all matrix-adapter
	cargo test $(CRATE)
	$(WITH_CORES) cargo test $(CRATE) --test all -- --ignored tensor_cores

lint-extra: lint-rust
lint-rust:
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets --features onnx,llm -- -D warnings
