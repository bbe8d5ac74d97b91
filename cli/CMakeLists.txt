find_package(Eigen3 REQUIRED)
find_package(Threads REQUIRED)
find_program(NETKILN_EMXX em++)
find_program(NETKILN_NODE node)
get_target_property(NETKILN_EIGEN Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)

# The tests read their files through this too.
add_library(netkiln_local_disk STATIC local_disk.cpp)
target_link_libraries(netkiln_local_disk PUBLIC netkiln_import)
target_precompile_headers(netkiln_local_disk REUSE_FROM netkiln_headers)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/local_disk\\.cpp$")
add_executable(convert-model ${sources})
target_link_libraries(convert-model PRIVATE netkiln_converter netkiln_local_disk Threads::Threads)
target_precompile_headers(convert-model REUSE_FROM netkiln_headers)
set_source_files_properties(tools.cpp PROPERTIES COMPILE_DEFINITIONS
  "NETKILN_BUILT_EMXX=\"${NETKILN_EMXX}\";NETKILN_BUILT_NODE=\"${NETKILN_NODE}\";NETKILN_BUILT_EIGEN=\"${NETKILN_EIGEN}\"")

include(${PROJECT_SOURCE_DIR}/cmake/package.cmake)
