add_executable(reference-outputs reference_outputs.cpp)
target_compile_options(reference-outputs PRIVATE -O0)
target_link_libraries(reference-outputs PRIVATE netkiln_import netkiln_passes)
