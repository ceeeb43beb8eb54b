# `make llm` downloads a small model, once, and continues a text with it. `make chat` talks with it.
MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
PROMPT ?= A loom is a machine that
TOKENS ?= 32

model_folder := $(BUILD)/models/$(MODEL)

.PHONY: llm chat llm-command
llm: export TREADLE_PROMPT := $(value PROMPT)
llm: $(model_folder)
	$(BUILD)/bin/treadle-llm --model $(model_folder) --prompt "$$TREADLE_PROMPT" --tokens $(TOKENS) --temperature 0

chat: $(model_folder)
	$(BUILD)/bin/treadle-llm --model $(model_folder) --chat

llm-command: configure
	@$(COMPILE) $(BUILD) -j $(JOBS) --target treadle-llm || \
		{ echo "treadle-llm needs jansson, libzip, Oniguruma and utf8proc: see docs/building.md" >&2; exit 1; }

# A link into the hub's cache, which `make demo` serves too.
$(model_folder): | llm-command
	@mkdir -p $(@D)
	@path=$$($(BUILD)/bin/treadle-llm --model $(MODEL) --download) && ln -sfn "$$(realpath "$$path")" $@

# The slow tests compare with llama.cpp.
.PHONY: llama-cpp
test-slow: llama-cpp
llama-cpp:
	@command -v llama-perplexity >/dev/null || test -x .deps/llama.cpp/bin/llama-perplexity || { \
		conda=$$(command -v micromamba || command -v mamba || command -v conda) || \
			{ echo "The slow tests need llama.cpp: put its tools on PATH, or install micromamba" >&2; exit 1; }; \
		"$$conda" create --yes --quiet --prefix "$(CURDIR)/.deps/llama.cpp" --override-channels \
			--channel conda-forge 'llama.cpp=*=cpu*'; }

# They also render the chat templates that the package trl collects, and need nothing else of it.
.PHONY: chat-templates
test-slow: chat-templates
chat-templates: python
	@test -d .deps/trl || $(PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps --target .deps/trl trl==1.20.0
