# The playground: a static site around the npm package's browser build.
PLAYGROUND := $(BUILD)/playground

.PHONY: playground-site playground test-playground

playground-site: dist
	@"$(TOOLS)/node" playground/build.ts $(PLAYGROUND)

playground: playground-site
	@"$(TOOLS)/node" playground/serve.ts $(PLAYGROUND) $(PORT)

test-playground: playground-site tests/homes/$(NODE_MODULES) browser
	NETKILN_PLAYGROUND=$(PLAYGROUND) $(NODE_TEST) --test-timeout=300000 tests/playground/*.test.js
