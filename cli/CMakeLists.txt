find_package(absl REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(Threads REQUIRED)
find_program(NETKILN_EMXX em++)
find_program(NETKILN_NODE node)
get_target_property(NETKILN_EIGEN Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(convert-model ${sources})
target_link_libraries(convert-model PRIVATE netkiln_import netkiln_passes netkiln_wasm netkiln_webgl netkiln_webgpu
                                            netkiln_runtime absl::strings CLI11::CLI11 Threads::Threads)
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0  # CLI11 takes long to optimise.
  COMPILE_DEFINITIONS NETKILN_VERSION="${PROJECT_VERSION}")
set_source_files_properties(tools.cpp PROPERTIES COMPILE_DEFINITIONS
  "NETKILN_BUILT_EMXX=\"${NETKILN_EMXX}\";NETKILN_BUILT_NODE=\"${NETKILN_NODE}\";NETKILN_BUILT_EIGEN=\"${NETKILN_EIGEN}\"")

netkiln_bundle(assets report.js assets/report/main.ts)
netkiln_bundle(assets verify-driver.mjs assets/verify/driver.ts --platform=node)
netkiln_bundle(assets verify-run.mjs assets/verify/run.ts)
netkiln_copy(assets assets/report/report.css assets/report/report.html)
netkiln_embed(convert-model cli_assets ${CMAKE_CURRENT_BINARY_DIR}/files ${assets})

include(${PROJECT_SOURCE_DIR}/cmake/package.cmake)
