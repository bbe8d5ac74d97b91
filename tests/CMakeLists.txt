find_package(GTest REQUIRED)
add_custom_target(unit-tests)

# One program for each folder of tests/unit, so that working on a layer rebuilds only its tests.
function(netkiln_unit_tests name)
  file(GLOB sources CONFIGURE_DEPENDS unit/${name}/*.cpp)
  add_executable(test-${name} ${sources})
  target_compile_options(test-${name} PRIVATE -O0)
  target_link_libraries(test-${name} PRIVATE ${ARGN} GTest::gmock GTest::gtest_main)
  add_dependencies(unit-tests test-${name})
  add_test(NAME ${name} COMMAND test-${name} --gtest_brief=1)
endfunction()

netkiln_unit_tests(ir netkiln_build)
netkiln_unit_tests(passes netkiln_passes)
netkiln_unit_tests(backends netkiln_wasm)
netkiln_unit_tests(gpu netkiln_webgl netkiln_webgpu)
add_subdirectory(reference)
