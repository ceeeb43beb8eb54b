# Exports every published model with both of PyTorch's exporters, and compares each with ONNX Runtime, in Chromium
# too. That takes too long for `make test-all`, which does a few.
.PHONY: test-onnx-models
test-onnx-models: export TREADLE_TEST_ALL_MODELS = 1
test-onnx-models: export PYTHON := $(if $(findstring /,$(PYTHON)),$(abspath $(PYTHON)),$(PYTHON))
test-onnx-models: setup-all all python-all web-demo
	$(PYTHON) -m pytest -q tests/python/test_onnx_models.py --on=cpu,gpu
	cd bindings/js && scripts/with-driver.sh node --import tsx --test test/onnx.test.ts
