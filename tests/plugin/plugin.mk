.PHONY: test-plugin
test-plugin: $(NODE_MODULES) tests/homes/$(NODE_MODULES) tarball browser
	$(NODE_TEST) --test-timeout=300000 tests/plugin/*.test.js
