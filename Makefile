# A thin front: CMake is the build. Every target installs what it needs first.
TOOLCHAIN := $(shell scripts/toolchain)
BUILD ?= build
export PATH := $(TOOLCHAIN)/bin:$(PATH)
export CCACHE_BASEDIR := $(CURDIR)
CONFIGURE := "$(TOOLCHAIN)/bin/cmake" -S . -G Ninja --log-level=WARNING -DCMAKE_PREFIX_PATH="$(TOOLCHAIN)" \
	-DCMAKE_CXX_COMPILER="$(TOOLCHAIN)/bin/clang++" -DCMAKE_CXX_COMPILER_LAUNCHER="$(TOOLCHAIN)/bin/ccache" \
	-DCMAKE_LINKER_TYPE=LLD
TARGET ?= convert-model

.PHONY: all toolchain configure

all: configure
	@"$(TOOLCHAIN)/bin/cmake" --build $(BUILD) --target $(TARGET)

toolchain:
	@scripts/toolchain install >/dev/null

configure: toolchain
	@grep -qsF "$(TOOLCHAIN)" $(BUILD)/build.ninja || $(CONFIGURE) --fresh -B $(BUILD)
