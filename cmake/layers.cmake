# netkiln_precompile(NAME [HEADER...]): a target whose precompiled headers others can reuse. Parsing the standard
# library is otherwise half of the time that a file takes.
function(netkiln_precompile name)
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "")
  add_library(${name} OBJECT ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
  target_link_libraries(${name} PUBLIC fmt json)
  # Without the time stamp, ccache can keep the result.
  target_compile_options(${name} PRIVATE "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
  target_precompile_headers(${name} PRIVATE <algorithm> <cmath> <filesystem> <functional> <map> <memory> <numeric>
    <optional> <ranges> <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector> <fmt/ranges.h>
    <nlohmann/json.hpp> ${ARGN})
endfunction()
netkiln_precompile(netkiln_headers)

# netkiln_layer(NAME FOLDER [DEPENDENCY...]): a static library of the sources below FOLDER.
function(netkiln_layer name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC fmt json ${ARGN})
  target_precompile_headers(${name} REUSE_FROM netkiln_headers)
endfunction()

# netkiln_embed(TARGET FUNCTION FOLDER FILE...): gives TARGET a function that returns the files' bytes by their
# paths below FOLDER. Declare it as `const std::map<std::string_view, std::string_view>& FUNCTION();` in netkiln.
function(netkiln_embed target function folder)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp)
  add_custom_command(
    OUTPUT ${source}
    COMMAND ${CMAKE_COMMAND} -DFUNCTION=${function} -DFOLDER=${folder} "-DFILES=${ARGN}" -DOUTPUT=${source}
            -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    DEPENDS ${ARGN} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
    VERBATIM)
  target_sources(${target} PRIVATE ${source})
endfunction()
