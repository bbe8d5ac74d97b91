find_package(CLI11 REQUIRED)
add_executable(reference-cases main.cpp cases.cpp)
target_compile_options(reference-cases PRIVATE -O0)
target_link_libraries(reference-cases PRIVATE netkiln_import netkiln_passes CLI11::CLI11 nlohmann_json::nlohmann_json)
