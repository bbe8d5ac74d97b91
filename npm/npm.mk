# The npm package. `make dist` builds its files in dist/, and `make package` packs them.
EMSCRIPTEN = $(wildcard $(TOOLCHAIN)/lib/emscripten-*)
WASM_BUILD := $(BUILD)/wasm
WASM_TARGET ?= converter

.PHONY: wasm-converter dist tarball

wasm-converter: toolchain
	@EM_COMPILER_WRAPPER=ccache $(MAKE) --no-print-directory BUILD=$(WASM_BUILD) TARGET=$(WASM_TARGET) \
		COMPILER='-DCMAKE_TOOLCHAIN_FILE="$$(EMSCRIPTEN)/cmake/Modules/Platform/Emscripten.cmake"'

dist: $(NODE_MODULES) wasm-converter
	@"$(TOOLS)/node" npm/build.ts $(WASM_BUILD) "$(TOOLCHAIN)/include/eigen3" "$(EMSCRIPTEN)"

tarball: dist
	@"$(TOOLS)/node" npm/pack.ts $(BUILD)

package: tarball
