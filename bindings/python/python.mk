# The description of the API, which the bindings read; docs/bindings.md has the details.
.PHONY: generate
generate: python
	@$(PYTHON) scripts/generate.py

ifeq ($(origin PYTHON),file)
python: .deps/venv/requirements-description.txt
endif
