netkiln_layer(netkiln_common common netkiln_passes)

netkiln_layer(netkiln_wasm wasm netkiln_common)
file(GLOB_RECURSE wasm_templates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/templates/wasm/*)
netkiln_embed(netkiln_wasm wasm_templates ${PROJECT_SOURCE_DIR}/templates/wasm ${wasm_templates})

netkiln_layer(netkiln_gpu gpu netkiln_common)
foreach(name webgl webgpu)
  netkiln_layer(netkiln_${name} ${name} netkiln_gpu)
  file(GLOB templates CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/templates/${name}/*)
  netkiln_embed(netkiln_${name} ${name}_templates ${PROJECT_SOURCE_DIR}/templates/${name} ${templates})
endforeach()
