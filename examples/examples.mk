# The examples. Each one's model is converted into examples/NAME/model, which its code imports.
CONVERT := $(BUILD)/bin/convert-model
export EXAMPLE_BACKENDS ?= wasm,webgl,webgpu
EXAMPLE_NODE := "$(TOOLS)/node"
PAGES := example-digits example-photos example-search example-blur example-chat example-speech
EXAMPLE_MODULES := examples/$(NODE_MODULES)

.PHONY: demo $(PAGES) example-brackets small-examples test-examples

demo: all
	$(CONVERT) examples/digits/digits.onnx -o examples/digits/model
	@$(EXAMPLE_NODE) examples/digits/classify.ts

$(PAGES): example-%: %-model $(NODE_MODULES)
	@$(EXAMPLE_NODE) examples/serve.ts $* $(PORT)

example-brackets: brackets-model
	@$(EXAMPLE_NODE) examples/brackets/check.ts '(a * (b + c)) / (d - e)' 'f(g(x), h(y)' '(1 + 2)) * (3'

.PHONY: digits-model brackets-model photos-model search-model blur-model

digits-model: all
	$(CONVERT) examples/digits/digits.onnx -o examples/digits/model --backend $(EXAMPLE_BACKENDS)

brackets-model: all
	$(CONVERT) examples/brackets/brackets.json -o examples/brackets/model

photos-model: HUB_CASE := resnet18_dynamo
search-model: HUB_CASE := minilm
photos-model search-model: %-model: all
	hub=$$(scripts/models hub) && cp -R "$$hub/assets" examples/$*/ && \
	$(CONVERT) "$$hub/$(HUB_CASE)/model.onnx" -o examples/$*/model --backend $(EXAMPLE_BACKENDS) --weights int8

blur-model: all
	$(CONVERT) "$$(scripts/models mediapipe)/selfie_segmentation/model.tflite" -o examples/blur/model --backend auto

$(EXAMPLE_MODULES): examples/package-lock.json | toolchain
	"$(TOOLS)/npm" ci --prefix examples --ignore-scripts --loglevel=error

.PHONY: chat-model speech-model check-generative-examples
AS_DECODER := --state 'past_key_values.*=present.*' --last logits

chat-model: all
	models=$$(scripts/models generative) && mkdir -p examples/chat/assets && \
	cp "$$models"/smollm2_genai/tokenizer*.json examples/chat/assets/ && \
	$(CONVERT) "$$(scripts/models language)/smollm2_float32/model.onnx" -o examples/chat/model $(AS_DECODER) \
		--weights int8 --shard 25

speech-model: all $(EXAMPLE_MODULES)
	models=$$(scripts/models generative) && mkdir -p examples/speech/assets && \
	cp "$$models"/whisper/tokenizer*.json "$$models/whisper/preprocessor_config.json" examples/speech/assets/ && \
	cp "$$models/piper/model.onnx.json" examples/speech/assets/voice.json && \
	$(CONVERT) "$$models/whisper/encoder_model.onnx" -o examples/speech/model/encoder --weights f16 && \
	$(CONVERT) "$$models/whisper/decoder_model_merged.onnx" -o examples/speech/model/decoder --weights int8 $(AS_DECODER) && \
	$(CONVERT) "$$models/piper/model.onnx" -o examples/speech/model/voice --weights f16

check-generative-examples: chat-model speech-model $(NODE_MODULES) browser
	$(NODE_TEST) tests/examples/chat.test.js tests/examples/speech.test.js

# These two need no download.
test: small-examples
small-examples: digits-model brackets-model $(NODE_MODULES) browser
	$(NODE_TEST) tests/examples/digits.test.js tests/examples/brackets.test.js

test-examples: photos-model search-model blur-model $(NODE_MODULES) browser
	$(NODE_TEST) tests/examples/photos.test.js tests/examples/search.test.js tests/examples/blur.test.js
