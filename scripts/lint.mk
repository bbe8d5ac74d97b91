# `make lint` checks, and `make format` mends what a formatter can. FILES narrows the C++ checks.
sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
FILES ?= $(call sources,'*.cpp' '*.hpp')
NPM_TOOLS := node_modules/.bin
PYTHON_TOOLS := $(BUILD)/lint-tools/bin

.PHONY: lint lint-format lint-layers lint-tidy lint-js lint-python lint-workflows format

lint: lint-format lint-layers lint-js lint-python lint-workflows lint-tidy

lint-format: toolchain
	@"$(TOOLS)/clang-format" --dry-run --Werror $(FILES)

lint-layers: toolchain
	@"$(TOOLS)/node" scripts/check-layers.ts $(filter-out bench/% libraries/% tests/%,$(FILES))

# What Emscripten compiles has no compile command in the build, so it gets these flags.
WASM_FILES = $(filter bench/% npm/% templates/% tests/ways/%,$(FILES))
WASM_FLAGS = -xc++ -std=c++20 $$("$(TOOLS)/em++" --cflags) -Wall -Wextra -Wshadow -Wno-pragma-once-outside-header \
	-Wno-unused-const-variable -Wno-missing-field-initializers -msimd128 -mrelaxed-simd -matomics -mbulk-memory -isystem "$(TOOLCHAIN)/include/eigen3" \
	-I. -idirafter "$(TOOLCHAIN)/include"
TIDY := xargs -P "$$(getconf _NPROCESSORS_ONLN)" -I {} "$(TOOLS)/clang-tidy" --quiet --extra-arg=-fno-caret-diagnostics {}

# The compile commands name the precompiled headers, so those must exist.
lint-tidy: configure
	@$(CMAKE) --build $(BUILD) --target netkiln_headers test_headers
	@printf '%s\n' $(WASM_FILES) | $(TIDY) -- $(WASM_FLAGS)
	@printf '%s\n' $(filter %.cpp,$(filter-out $(WASM_FILES) libraries/%,$(FILES))) | $(TIDY) -p $(BUILD)

lint-js: $(NODE_MODULES) $(BENCH_MODULES) $(EXAMPLE_MODULES)
	$(NPM_TOOLS)/biome check --error-on-warnings
	for project in $(call sources,'*tsconfig.json'); do $(NPM_TOOLS)/tsc -p $$project || exit 1; done

$(PYTHON_TOOLS)/ruff: scripts/lint-requirements.txt | toolchain
	"$(TOOLS)/python" -m venv $(BUILD)/lint-tools
	$(PYTHON_TOOLS)/python -m pip install --quiet --disable-pip-version-check -r $<
	@touch $@

lint-python: $(PYTHON_TOOLS)/ruff
	$(PYTHON_TOOLS)/ruff check --no-cache
	$(PYTHON_TOOLS)/ruff format --no-cache --check $(call sources,'*.py')
	$(PYTHON_TOOLS)/python -m mypy --strict --ignore-missing-imports --explicit-package-bases \
		--cache-dir $(BUILD)/mypy $(filter-out tests/%,$(call sources,'*.py'))

lint-workflows:
	"$$(scripts/conda-tool actionlint 1.7.12)/actionlint"

format: $(NODE_MODULES) $(PYTHON_TOOLS)/ruff
	@"$(TOOLS)/clang-format" -i $(FILES)
	$(NPM_TOOLS)/biome check --write
	$(PYTHON_TOOLS)/ruff format --no-cache $(call sources,'*.py')
