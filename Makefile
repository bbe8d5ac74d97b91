# A thin front: CMake is the build. Every target installs what it needs first.
TOOLCHAIN := $(shell scripts/toolchain)
BUILD ?= build
export PATH := $(TOOLCHAIN)/bin:$(PATH)
export CCACHE_BASEDIR := $(CURDIR)
CONFIGURE := "$(TOOLCHAIN)/bin/cmake" -S . -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$(TOOLCHAIN)" \
	-DCMAKE_CXX_COMPILER="$(TOOLCHAIN)/bin/clang++" -DCMAKE_CXX_COMPILER_LAUNCHER="$(TOOLCHAIN)/bin/ccache" \
	-DCMAKE_LINKER_TYPE=LLD
TARGET ?= convert-model

.PHONY: all toolchain configure browser test-js

all: configure
	@"$(TOOLCHAIN)/bin/cmake" --build $(BUILD) --target $(TARGET)

toolchain:
	@scripts/toolchain install >/dev/null

configure: toolchain
	@grep -qsF "$(TOOLCHAIN)" $(BUILD)/build.ninja || $(CONFIGURE) --fresh -B $(BUILD)

NODE_MODULES := node_modules/.package-lock.json
$(NODE_MODULES): package-lock.json | toolchain
	"$(TOOLCHAIN)/bin/npm" ci

browser:
	@scripts/install-browser

# Slow suites have targets of their own.
TESTS ?= $(foreach suite,cli operators runtime support gpu,$(wildcard tests/$(suite)/*.test.*js))
NODE_TEST := "$(TOOLCHAIN)/bin/node" --test --test-concurrency=2 --test-reporter=spec
export NETKILN_BIN := $(BUILD)/bin

test-js: $(NODE_MODULES) all browser
	$(NODE_TEST) $(TESTS)

include bench/bench.mk
