# `make fuzz` builds these in a folder of their own, where every layer is instrumented.
foreach(reader onnx tflite json npy)
  add_executable(fuzz-${reader} EXCLUDE_FROM_ALL ${reader}.cpp)
  target_link_libraries(fuzz-${reader} PRIVATE netkiln_import)
  target_link_options(fuzz-${reader} PRIVATE -fsanitize=fuzzer)
endforeach()
target_sources(fuzz-onnx PRIVATE onnx_mutator.cpp)
target_link_libraries(fuzz-onnx PRIVATE onnx)
target_sources(fuzz-json PRIVATE json_mutator.cpp)
# libFuzzer would take the mutators' own branches and comparisons for those of the reader.
set_source_files_properties(onnx_mutator.cpp json_mutator.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
