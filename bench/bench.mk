# docs/benchmarks.md has the method. Give PYTHON a Python with PyTorch for CUDA, and LLAMA_CPP the folder of
# llama.cpp's Vulkan libraries, to time those too.
.PHONY: bench tune
bench: configure python
	@$(COMPILE) $(BUILD) -j $(JOBS) --target treadle treadle-host-bench treadle-decode-bench
	$(PYTHON) bench/run.py --build $(BUILD) $(if $(LLAMA_CPP),--llama-cpp "$(LLAMA_CPP)")
	$(PYTHON) bench/cores.py
	$(PYTHON) bench/numpy_speed.py
	$(PYTHON) bench/training.py

tune: configure python
	@$(COMPILE) $(BUILD) -j $(JOBS) --target treadle
	$(PYTHON) bench/tune.py --write
