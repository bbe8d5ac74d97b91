add_executable(reference-cases main.cpp cases.cpp)
netkiln_test_program(reference-cases netkiln_import netkiln_passes netkiln_local_disk cli11)

add_executable(operator-docs operator_docs.cpp)
netkiln_test_program(operator-docs netkiln_import)
add_dependencies(unit-tests operator-docs)
add_test(NAME operator-docs COMMAND operator-docs --check ${PROJECT_SOURCE_DIR}/docs/operators.md)
