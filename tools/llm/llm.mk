# `make llm` downloads a small model, once, and continues a text with it.
MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
PROMPT ?= A loom is a machine that
TOKENS ?= 32
HF_ENDPOINT ?= https://huggingface.co

model_folder := $(BUILD)/models/$(MODEL)

.PHONY: llm
llm: export TREADLE_PROMPT := $(value PROMPT)
llm: configure $(addprefix $(model_folder)/,config.json tokenizer.json model.safetensors)
	@$(COMPILE) $(BUILD) -j $(JOBS) --target treadle-llm || \
		{ echo "treadle-llm needs jansson, libzip and PCRE2: see docs/building.md" >&2; exit 1; }
	$(BUILD)/bin/treadle-llm --model $(model_folder) --prompt "$$TREADLE_PROMPT" --tokens $(TOKENS) --temperature 0

# A download that is cut leaves no file for the next run to trust.
$(model_folder)/%:
	@mkdir -p $(@D)
	curl --fail --location --retry 3 --progress-bar --output $@.part $(HF_ENDPOINT)/$(MODEL)/resolve/main/$*
	@mv $@.part $@

# The slow tests compare with llama.cpp.
.PHONY: llama-cpp
test-slow: llama-cpp
llama-cpp:
	@command -v llama-perplexity >/dev/null || test -x .deps/llama.cpp/bin/llama-perplexity || { \
		conda=$$(command -v micromamba || command -v mamba || command -v conda) || \
			{ echo "The slow tests need llama.cpp: put its tools on PATH, or install micromamba" >&2; exit 1; }; \
		"$$conda" create --yes --quiet --prefix "$(CURDIR)/.deps/llama.cpp" --override-channels \
			--channel conda-forge 'llama.cpp=*=cpu*'; }
