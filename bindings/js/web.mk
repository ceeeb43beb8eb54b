# The npm package, its demo and its tests; docs/javascript.md has the details.
JS = cd bindings/js && npm run --silent

.PHONY: web web-demo demo web-packages test-web lint-web
web: web-packages
	@$(JS) build package

web-demo: web
	@$(JS) build demo

demo: web-demo
	@$(JS) serve

web-packages: setup-web bindings/js/node_modules/.package-lock.json

.PHONY: setup-web
setup-web:
	@scripts/setup.sh web

bindings/js/node_modules/.package-lock.json: bindings/js/package-lock.json
	cd bindings/js && npm ci --no-audit --no-fund --ignore-scripts

lint-extra: lint-web
lint-web: web-packages
	@$(JS) build generated
	$(JS) lint

test-extra: test-web
test-web: export PYTHON := $(if $(findstring /,$(PYTHON)),$(abspath $(PYTHON)),$(PYTHON))
test-web: setup-all all python-all web-demo
	$(JS) test
