netkiln_layer(netkiln_converter . netkiln_import netkiln_passes netkiln_wasm netkiln_webgl netkiln_webgpu netkiln_runtime)
target_link_libraries(netkiln_converter PRIVATE cli11 protobuf)
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0  # CLI11 takes long to optimise.
  SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS NETKILN_VERSION="${PROJECT_VERSION}")

netkiln_bundle(assets report.js assets/report/main.ts)
netkiln_bundle(assets verify-driver.mjs assets/verify/driver.ts --platform=node)
netkiln_bundle(assets verify-run.mjs assets/verify/run.ts)
netkiln_copy(assets assets/report/report.css assets/report/report.html)
netkiln_embed(netkiln_converter converter_assets ${CMAKE_CURRENT_BINARY_DIR}/files ${assets})
