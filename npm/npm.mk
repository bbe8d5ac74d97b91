# The npm package. `make dist` builds its files in dist/, and `make package` packs them.
EMSCRIPTEN = $(wildcard $(TOOLCHAIN)/lib/emscripten-*)
WASM_BUILD := $(BUILD)/wasm

.PHONY: wasm-converter dist tarball

wasm-converter: toolchain
	@EM_COMPILER_WRAPPER=ccache $(MAKE) --no-print-directory BUILD=$(WASM_BUILD) TARGET=converter \
		COMPILER='-DCMAKE_TOOLCHAIN_FILE="$$(EMSCRIPTEN)/cmake/Modules/Platform/Emscripten.cmake"'

dist: $(NODE_MODULES) wasm-converter
	@"$(TOOLS)/node" npm/build.ts $(WASM_BUILD) "$(TOOLCHAIN)/include/eigen3" "$(EMSCRIPTEN)"

tarball: dist
	@"$(TOOLS)/node" npm/pack.ts $(BUILD)

package: tarball

# The tests of the package, and what is too slow for CI. docs/contributing/checks.md describes them.
WITH_PACKAGE = scripts/with-package "$(BUILD)/netkiln-$$("$(TOOLS)/node" -p 'require("./package.json").version').tgz"
RELEASE_TEST = CASES="$(CASES_FOLDER)" $(WITH_PACKAGE) $(NODE_TEST)

.PHONY: test-npm npm-conformance bench-package release-check needs-cases check-homes
.PHONY: check-wine check-git-install check-conformance check-gpu-files check-large-model check-npm-commands check-long-runs

test-npm: tarball all browser
	$(WITH_PACKAGE) $(NODE_TEST) $(wildcard tests/npm/*.test.js) tests/cli/output.test.js tests/cli/usage.test.js

check-npm-commands: tarball all browser
	$(WITH_PACKAGE) $(NODE_TEST) tests/scale/oversized.test.js \
		$(foreach name,company diagnosis tflite verify,tests/cli/$(name).test.js)

npm-conformance: needs-cases tarball browser
	@BACKENDS="$(or $(BACKENDS),wasm,webgl,webgpu)" $(WITH_PACKAGE) \
		"$(TOOLS)/node" tests/conformance/run.js "$(CASES_FOLDER)" $(BUILD)/npm-conformance.tsv

bench-package: needs-cases tarball all $(BENCH_MODULES) browser
	@$(WITH_PACKAGE) "$(TOOLS)/node" bench/package.ts --cases "$(CASES_FOLDER)" --networks "$(NETWORKS)" \
		--seconds "$(SECONDS_EACH)"

release-check: check-git-install check-npm-commands check-large-model check-long-runs check-homes $(RELEASE_SUITES)
release-check: hub-models language-models generative-models tflite-models classical-models check-generative-examples
ifdef CASES
release-check: check-wine check-gpu-files check-conformance
else
release-check:
	@echo "Skipped check-wine, check-gpu-files and check-conformance: they need CASES=DIR."
endif

needs-cases:
	@test -d "$(CASES_FOLDER)" || { echo "This needs CASES=DIR, a folder of test cases." >&2; exit 2; }

check-git-install: $(NODE_MODULES)
	$(NODE_TEST) tests/release/git-install.test.js

check-long-runs:
	@$(MAKE) --no-print-directory test-gpu-long-runs FULL=1

check-homes:
	@$(MAKE) --no-print-directory test-homes FULL=1

check-large-model: tarball
	$(RELEASE_TEST) tests/release/large-model.test.js

check-wine: needs-cases tarball
	@command -v wine >/dev/null || { scripts/install-debian wine && scripts/install-debian wine64; } || \
		{ echo "This check needs Wine." >&2; exit 1; }
	$(RELEASE_TEST) tests/release/wine.test.js

check-gpu-files: needs-cases tarball all
	$(RELEASE_TEST) tests/release/gpu-files.test.js

check-conformance: needs-cases
	@$(MAKE) --no-print-directory conformance npm-conformance FULL=1
