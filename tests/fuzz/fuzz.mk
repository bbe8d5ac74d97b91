# `make fuzz [READERS="onnx tflite json npy"] [FUZZ_SECONDS=600] [CASES=DIR]` runs the fuzzers side by side. The corpus, the
# logs and any input that fails are kept in build/fuzz.
READERS ?= onnx tflite json npy
FUZZ_SECONDS ?= 600
FUZZ := $(BUILD)/fuzz

.PHONY: fuzz

fuzz: $(NODE_MODULES)
	@$(MAKE) --no-print-directory BUILD=$(FUZZ) TARGET="$(READERS:%=fuzz-%)" \
		CMAKE_FLAGS='-DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-O1 $(SANITIZERS) -fsanitize=fuzzer-no-link"'
	@NETKILN_BIN=$(FUZZ)/bin "$(TOOLS)/node" tests/fuzz/seeds.js $(FUZZ)/corpus "$(CASES_FOLDER)"
	@cd $(FUZZ) && printf '%s\n' $(READERS) | xargs -P 0 -I {} sh -c 'bin/fuzz-{} corpus/{} -dict=corpus/{}.dict \
		-artifact_prefix={}- -mutate_depth=2 -max_total_time=$(FUZZ_SECONDS) -max_len=16384 -timeout=60 \
		>{}.log 2>&1; status=$$?; tail -n 3 {}.log; exit $$status'
