# A thin front: CMake is the build. Every target installs what it needs first.
TOOLCHAIN := $(shell scripts/toolchain)
TOOLS := $(TOOLCHAIN)/bin
BUILD ?= build
TARGET ?= convert-model
PREFIX ?= $(HOME)/.local
# A shell leaves the ~ in PREFIX=~/tools alone, unless it is bash.
expanded = $(patsubst ~/%,$(HOME)/%,$(1))
CASES_FOLDER = $(call expanded,$(CASES))
export PATH := $(TOOLS):$(PATH)
export CCACHE_BASEDIR := $(CURDIR)
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime
export NETKILN_BIN := $(BUILD)/bin
# A regular expression, whose $ is not make's.
override ONLY := $(value ONLY)
export ONLY

CMAKE := "$(TOOLS)/cmake"
CONFIGURE := $(CMAKE) -S . -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$(TOOLCHAIN)"
COMPILER ?= -DCMAKE_CXX_COMPILER="$(TOOLS)/clang++" -DCMAKE_CXX_COMPILER_LAUNCHER="$(TOOLS)/ccache" \
	-DCMAKE_LINKER_TYPE=LLD
NODE_MODULES := node_modules/.package-lock.json
# A test that hangs must fail, and let the others run.
NODE_TEST := "$(TOOLS)/node" --test --test-concurrency=2 --test-reporter=spec --test-timeout=1200000

# The targets share one build folder, and the tools they start are parallel already.
.NOTPARALLEL:
.PHONY: all toolchain configure browser install package conformance slow-suites bench-scale
.PHONY: test test-unit test-js test-sanitize test-differential test-package test-homes

all: configure
	@$(CMAKE) --build $(BUILD) --target $(TARGET)

toolchain:
	@scripts/toolchain install >/dev/null

configure: toolchain
	@if grep -qsF "$(TOOLCHAIN)" $(BUILD)/build.ninja; then $(CMAKE) --build $(BUILD) --target build.ninja -- --quiet; \
	else $(CONFIGURE) --fresh -B $(BUILD) $(COMPILER) $(CMAKE_FLAGS); fi

$(NODE_MODULES): package-lock.json | toolchain
	"$(TOOLS)/npm" ci --include=dev --loglevel=error

browser:
	@scripts/install-browser

install: all
	$(CMAKE) --install $(BUILD) --strip --prefix "$(call expanded,$(PREFIX))"

package: all
	cd $(BUILD) && "$(TOOLS)/cpack"

test: test-unit test-js

test-unit: configure
	@$(CMAKE) --build $(BUILD) --target unit-tests
	"$(TOOLS)/ctest" --test-dir $(BUILD) --parallel 2 --output-on-failure --no-tests=error

LENGTHY := tests/cli/company.test.js tests/cli/diagnosis.test.js tests/runtime/long-runs.test.js
SUITE_FOLDERS := cli compatibility/* conformance gpu operators runtime scale support
TESTS ?= $(filter-out $(LENGTHY),$(foreach suite,$(SUITE_FOLDERS),$(wildcard tests/$(suite)/*.test.*js)))
test-js: $(NODE_MODULES) all browser
	BUILDS='$(or $(BUILDS),^(?!eigen))' $(NODE_TEST) $(TESTS)

.PHONY: test-lengthy
test-lengthy: $(NODE_MODULES) all browser
	BUILDS=eigen $(NODE_TEST) tests/operators/cases.test.js $(LENGTHY)

# Every other test-* target is too slow for `make test`. CI runs them, but for those that need PyTorch or a further build.
RELEASE_SUITES := test-examples test-sanitize test-transformers
slow-suites:
	@sed -n 's/^\(test-[a-z-]*\):.*/\1/p' $(MAKEFILE_LIST) | sort -u | grep -vx $(addprefix -e ,test-unit test-js $(RELEASE_SUITES))

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
test-sanitize:
	@$(MAKE) test-unit BUILD=$(BUILD)/sanitize CMAKE_FLAGS='-DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="$(SANITIZERS)"'

test-differential: $(NODE_MODULES) $(if $(findstring onnxruntime,$(BUILDS)),bench/node_modules/.package-lock.json) all browser
	@$(CMAKE) --build $(BUILD) --target reference-outputs
	$(NODE_TEST) tests/differential/differential.test.js

bench-scale: $(NODE_MODULES) all
	@"$(TOOLS)/node" tests/scale/refusals.js
	@"$(TOOLS)/node" tests/scale/run.js

test-package: $(NODE_MODULES) package browser
	$(NODE_TEST) tests/package/*.test.js

.PHONY: test-docs
test-docs: $(NODE_MODULES) all
	$(NODE_TEST) tests/docs/*.test.js

.PHONY: test-ways
test-ways: $(NODE_MODULES) all
	$(NODE_TEST) tests/ways/ways.test.js

tests/homes/$(NODE_MODULES): tests/homes/package-lock.json | toolchain
	"$(TOOLS)/npm" ci --prefix tests/homes

test-homes: $(NODE_MODULES) tests/homes/$(NODE_MODULES) all browser
	scripts/with-homes $(NODE_TEST) --test-timeout=180000 tests/homes/*.test.js

.PHONY: test-gpu-long-runs
test-gpu-long-runs: $(NODE_MODULES) all browser
	ON_GPU=1 $(NODE_TEST) tests/runtime/long-runs.test.js

conformance: $(NODE_MODULES) all browser
	@$(CMAKE) --build $(BUILD) --target reference-cases
	@"$(TOOLS)/node" tests/conformance/run.js "$(CASES_FOLDER)" $(BUILD)/conformance.tsv

.PHONY: operator-docs
operator-docs: configure
	@$(CMAKE) --build $(BUILD) --target operator-docs
	$(BUILD)/bin/operator-docs docs/operators.md

include npm/npm.mk
include bench/bench.mk
include examples/examples.mk
include playground/playground.mk
include tests/fuzz/fuzz.mk
include tests/plugin/plugin.mk
include tests/transformers/transformers.mk
include scripts/lint.mk
