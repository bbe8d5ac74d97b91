find_package(GTest REQUIRED)
add_custom_target(unit-tests)

# Tests are compiled without optimisation, which takes a fraction of the time.
netkiln_precompile(test_headers <gmock/gmock.h>)
target_compile_options(test_headers PRIVATE -O0)
function(netkiln_test_program name)
  target_compile_options(${name} PRIVATE -O0)
  target_precompile_headers(${name} REUSE_FROM test_headers)
  target_link_libraries(${name} PRIVATE ${ARGN})
endfunction()

# One program for each folder of tests/unit, so that working on a layer rebuilds only its tests.
function(netkiln_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS unit/${name}/*.cpp)
  add_executable(test-${name} ${sources})
  netkiln_test_program(test-${name} ${ARGN} GTest::gmock GTest::gtest_main)
  add_dependencies(unit-tests test-${name})
  add_test(NAME ${name} COMMAND test-${name} --gtest_brief=1)
endfunction()

netkiln_unit_tests(ir netkiln_build)
netkiln_unit_tests(passes netkiln_passes)
netkiln_unit_tests(backends netkiln_wasm)
netkiln_unit_tests(gpu netkiln_webgl netkiln_webgpu)
netkiln_unit_tests(import netkiln_import netkiln_local_disk onnx)
add_subdirectory(fuzz)
add_subdirectory(reference)
add_subdirectory(differential)
