# The benchmark, and the checks on models from Hugging Face. docs/performance.md describes the settings.
RESULTS ?= $(BUILD)/bench.json
BENCH_MODULES := bench/node_modules/.package-lock.json

.PHONY: bench bench-docs test-bench hub-models language-models tflite-models classical-models

$(BENCH_MODULES): bench/package-lock.json | toolchain
	cd bench && "$(TOOLS)/npm" ci --loglevel=error

bench: all $(NODE_MODULES) $(BENCH_MODULES) examples/$(NODE_MODULES) browser
	@"$(TOOLS)/node" bench/run.ts --results "$(RESULTS)" --suites "$(SUITES)" --networks "$(NETWORKS)" \
		--cases "$(CASES_FOLDER)" --seconds "$(SECONDS_EACH)" --runs "$(RUNS)"

bench-docs: $(NODE_MODULES) $(BENCH_MODULES)
	@"$(TOOLS)/node" bench/publish.ts "$(RESULTS)" docs README.md

test-bench: all $(NODE_MODULES) $(BENCH_MODULES) browser
	$(NODE_TEST) tests/bench/*.test.js

hub-models: all $(NODE_MODULES) browser
	@scripts/models hub >/dev/null
	$(NODE_TEST) tests/hub/minilm.test.js tests/hub/resnet18.test.js

language-models: all $(NODE_MODULES)
	@scripts/models language >/dev/null
	$(NODE_TEST) tests/hub/smollm2.test.js

tflite-models:
	@cases=$$(scripts/models tflite) && $(MAKE) --no-print-directory conformance FULL=1 CASES="$$cases" BACKENDS=reference,wasm
	@cases=$$(scripts/models torch) && $(MAKE) --no-print-directory conformance FULL=1 CASES="$$cases" BACKENDS=reference,wasm
	@cases=$$(scripts/models mediapipe) && $(MAKE) --no-print-directory conformance FULL=1 CASES="$$cases" BACKENDS=wasm,webgl,webgpu

classical-models:
	@cases=$$(scripts/models classical) && $(MAKE) --no-print-directory conformance FULL=1 CASES="$$cases"
