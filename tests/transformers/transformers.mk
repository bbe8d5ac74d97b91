.PHONY: test-transformers generative-models
TRANSFORMERS_TOOLS := $(NODE_MODULES) $(EXAMPLE_MODULES) tests/homes/$(NODE_MODULES) all dist browser

test-transformers: $(TRANSFORMERS_TOOLS)
	@scripts/models hub >/dev/null
	$(NODE_TEST) tests/transformers/stand-in.test.js

generative-models: $(TRANSFORMERS_TOOLS) $(BENCH_MODULES)
	@for set in hub language generative; do scripts/models $$set >/dev/null || exit 1; done
	$(NODE_TEST) tests/hub/generative.test.js tests/transformers/pipelines.test.js
