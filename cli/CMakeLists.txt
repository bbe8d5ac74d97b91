find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(Threads REQUIRED)
find_program(NETKILN_EMXX em++)
find_program(NETKILN_NODE node)
get_target_property(NETKILN_EIGEN Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/folder[^/]*$")
file(GLOB assets CONFIGURE_DEPENDS assets/*)
add_library(netkiln_cli OBJECT ${sources})
netkiln_embed(netkiln_cli cli_assets ${CMAKE_CURRENT_SOURCE_DIR}/assets ${assets})
target_link_libraries(netkiln_cli PUBLIC netkiln_common CLI11::CLI11 Threads::Threads)
set_source_files_properties(options.cpp PROPERTIES COMPILE_OPTIONS -O0  # CLI11 takes long to optimise.
  COMPILE_DEFINITIONS NETKILN_VERSION="${PROJECT_VERSION}")
set_source_files_properties(tools.cpp PROPERTIES COMPILE_DEFINITIONS
  "NETKILN_BUILT_EMXX=\"${NETKILN_EMXX}\";NETKILN_BUILT_NODE=\"${NETKILN_NODE}\";NETKILN_BUILT_EIGEN=\"${NETKILN_EIGEN}\"")

if(TARGET netkiln_import AND TARGET netkiln_passes AND TARGET netkiln_wasm AND TARGET netkiln_folder)
  add_executable(convert-model)
  target_link_libraries(convert-model PRIVATE netkiln_cli netkiln_import netkiln_passes netkiln_wasm netkiln_webgl
                                              netkiln_webgpu netkiln_folder)
  include(${PROJECT_SOURCE_DIR}/cmake/package.cmake)
endif()
