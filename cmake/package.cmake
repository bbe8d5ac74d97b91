# Installation and the archive. Both are relocatable: the program finds its libraries and Eigen beside itself.

set_target_properties(convert-model PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/netkiln")
if(POLICY CMP0207)  # Either setting finds the same libraries. With none, installing prints a warning.
  install(CODE "cmake_policy(SET CMP0207 NEW)")
endif()
install(TARGETS convert-model RUNTIME_DEPENDENCY_SET libraries DESTINATION bin)
install(RUNTIME_DEPENDENCY_SET libraries DESTINATION lib/netkiln
        PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread)\\.so")  # The C library stays the system's.
install(DIRECTORY ${NETKILN_EIGEN}/Eigen DESTINATION share/netkiln/eigen)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/licenses DESTINATION share/netkiln)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/netkiln)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/netkiln)

set(CPACK_GENERATOR TGZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_FILE_NAME netkiln-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
string(TOLOWER ${CPACK_PACKAGE_FILE_NAME} CPACK_PACKAGE_FILE_NAME)
include(CPack)
