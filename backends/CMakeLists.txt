netkiln_layer(netkiln_common common netkiln_passes nlohmann_json::nlohmann_json)

netkiln_layer(netkiln_wasm wasm netkiln_common)
file(GLOB_RECURSE wasm_templates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/templates/wasm/*)
netkiln_embed(netkiln_wasm wasm_templates ${PROJECT_SOURCE_DIR}/templates/wasm ${wasm_templates})
