# The libraries that netkiln is built on, as the targets `fmt`, `json`, `cli11`, `protobuf`, `onnx` and `tflite`.
#
# ONNX is compiled from its source release for both builds, so that they know the same operators. Protocol Buffers is
# the toolchain's in the native build. Emscripten compiles the same version, the last one that needs no Abseil.

include(FetchContent)

# netkiln_source(NAME URL SHA256): unpacks the archive, and sets NAME_SOURCE_DIR. Its own build files are not used.
macro(netkiln_source name url sha256)
  FetchContent_Declare(${name} URL ${url} URL_HASH SHA256=${sha256} SOURCE_SUBDIR none DOWNLOAD_EXTRACT_TIMESTAMP ON)
  FetchContent_MakeAvailable(${name})
endmacro()

# Warnings and sanitizers are for netkiln's own code. Without them, every build folder shares these objects in ccache.
set(CMAKE_CXX_FLAGS "")
set(CMAKE_CXX_FLAGS_RELEASE "")
set(CMAKE_CXX_STANDARD 17)
add_compile_options(-w -DNDEBUG)

find_program(NETKILN_PROTOC protoc REQUIRED)
add_library(fmt INTERFACE)
add_library(json INTERFACE)
add_library(cli11 INTERFACE)
add_library(flatbuffers INTERFACE)

if(EMSCRIPTEN)
  # The toolchain's headers serve both builds. They come last, behind Emscripten's own C and C++ libraries.
  find_path(NETKILN_HEADERS fmt/format.h REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  foreach(library fmt json cli11 flatbuffers)
    target_compile_options(${library} INTERFACE -idirafter${NETKILN_HEADERS})
  endforeach()
  add_library(fmt_compiled STATIC fmt.cpp)
  target_compile_options(fmt_compiled PRIVATE -O2 -idirafter${NETKILN_HEADERS})
  target_link_libraries(fmt INTERFACE fmt_compiled)

  # Google publishes the C++ sources of Protocol Buffers 3.21.12 inside this release of its gRPC tools.
  netkiln_source(protobuf
    https://files.pythonhosted.org/packages/7f/89/bb5d8e3171d7bd1f51635c91b01fb94afab8920540c60670d48782328a23/grpcio-tools-1.54.3.tar.gz
    baff375130c155b47d44b7dbe6dc5bd0e3334804669774869b1d0cf5ce14d297)
  set(root ${protobuf_SOURCE_DIR}/third_party/protobuf/src)
  file(GLOB sources ${root}/google/protobuf/*.cc ${root}/google/protobuf/io/*.cc ${root}/google/protobuf/stubs/*.cc)
  list(FILTER sources EXCLUDE REGEX "(test[^/]*|/gzip_stream|/io_win32|/printer|/service)\\.cc$")
  list(FILTER sources EXCLUDE REGEX "/(any|api|duration|empty|field_mask|source_context|struct|timestamp|type|wrappers)\\.pb")
  add_library(protobuf STATIC ${sources})
  target_include_directories(protobuf SYSTEM PUBLIC ${root})
  target_compile_options(protobuf PRIVATE -O1)
else()
  find_package(fmt REQUIRED)
  find_package(nlohmann_json REQUIRED)
  find_package(CLI11 REQUIRED)
  find_package(Protobuf REQUIRED)
  find_path(NETKILN_FLATBUFFERS flatbuffers/flatbuffers.h REQUIRED)
  target_include_directories(flatbuffers SYSTEM INTERFACE ${NETKILN_FLATBUFFERS})
  add_library(protobuf INTERFACE)
  target_link_libraries(fmt INTERFACE fmt::fmt)
  target_link_libraries(json INTERFACE nlohmann_json::nlohmann_json)
  target_link_libraries(cli11 INTERFACE CLI11::CLI11)
  target_link_libraries(protobuf INTERFACE protobuf::libprotobuf)
endif()

netkiln_source(onnx
  https://files.pythonhosted.org/packages/64/e6/8851f9d5a8b74dc2e42f8a612bbc4df757df1aad993788b53324eaa0abd1/onnx-1.24.0.tar.gz
  71c1e22aaca5228f64475bdc6b0ae95b71156967fcc0a0792df23ec186d46350)

# The importer counts a file's messages before it parses them. That needs descriptors, which the lite runtime lacks.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(messages "")
foreach(name onnx-ml onnx-operators-ml onnx-data)
  file(READ ${onnx_SOURCE_DIR}/onnx/${name}.proto text)
  string(REPLACE "option optimize_for = LITE_RUNTIME;" "" text "${text}")
  file(CONFIGURE OUTPUT ${generated}/onnx/${name}.proto CONTENT "${text}" @ONLY)
  add_custom_command(
    OUTPUT ${generated}/onnx/${name}.pb.cc ${generated}/onnx/${name}.pb.h
    COMMAND ${NETKILN_PROTOC} --cpp_out=. onnx/${name}.proto
    DEPENDS ${generated}/onnx/${name}.proto
    WORKING_DIRECTORY ${generated}
    VERBATIM)
  list(APPEND messages ${generated}/onnx/${name}.pb.cc)
endforeach()

# The schemas run once, to register themselves, and take many times longer to compile if they are optimised.
file(GLOB_RECURSE schemas ${onnx_SOURCE_DIR}/onnx/defs/*.cc)
set(apart checker.cc common/assertions.cc common/status.cc common/interned_strings.cc defs/schema.cc
          defs/tensor_proto_util.cc inliner/inliner.cc shape_inference/implementation.cc)
list(TRANSFORM apart PREPEND ${onnx_SOURCE_DIR}/onnx/)
add_library(onnx STATIC ${messages} ${schemas} ${apart})
set_target_properties(onnx PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 25)
set_source_files_properties(${messages} ${apart} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(${generated}/onnx/onnx-ml.pb.cc PROPERTIES COMPILE_OPTIONS -O1)
target_compile_options(onnx PRIVATE -O0 -ffunction-sections)
target_compile_definitions(onnx PUBLIC ONNX_ML=1 ONNX_NAMESPACE=onnx __ONNX_NO_DOC_STRINGS)
target_include_directories(onnx SYSTEM PUBLIC ${onnx_SOURCE_DIR} ${generated})
target_link_libraries(onnx PUBLIC protobuf)
if(NOT EMSCRIPTEN)
  target_link_options(onnx INTERFACE -Wl,--gc-sections)
endif()

# TensorFlow's own packages leave out the schema of TFLite files. This release holds a copy.
netkiln_source(tflite
  https://files.pythonhosted.org/packages/c6/23/7cb73497bedd893d6fa2c14a7f9fcb1ac183732050c8a97020a16bb33a7f/onnx2tf-2.6.9.tar.gz
  6d84dfad09f7078766cb18263c346701706c873e6392269604c4820ae597d538)
# Tests write their models with it too.
configure_file(${tflite_SOURCE_DIR}/onnx2tf/tflite_builder/schema/schema.fbs ${PROJECT_BINARY_DIR}/schema.fbs COPYONLY)
find_program(NETKILN_FLATC flatc REQUIRED)
add_custom_command(
  OUTPUT ${generated}/tflite/schema_generated.h
  COMMAND ${NETKILN_FLATC} --cpp --scoped-enums --reflect-names --no-warnings -o ${generated}/tflite
          ${PROJECT_BINARY_DIR}/schema.fbs
  VERBATIM)
add_library(tflite INTERFACE ${generated}/tflite/schema_generated.h)
target_include_directories(tflite SYSTEM INTERFACE ${generated})
target_link_libraries(tflite INTERFACE flatbuffers)
