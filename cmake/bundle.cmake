# The TypeScript that convert-model carries is bundled by esbuild, which comes from package-lock.json.

find_program(NETKILN_NPM npm REQUIRED)
cmake_path(GET NETKILN_NPM PARENT_PATH node_folder)
set(NETKILN_WITH_NODE ${CMAKE_COMMAND} -E env --modify PATH=path_list_prepend:${node_folder})

# Unlike `npm ci`, this leaves packages that already match the lock in place.
set(installed ${PROJECT_SOURCE_DIR}/node_modules/.package-lock.json)
add_custom_command(
  OUTPUT ${installed}
  COMMAND ${NETKILN_WITH_NODE} ${NETKILN_NPM} install --no-save --include=dev --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch ${installed}
  DEPENDS ${PROJECT_SOURCE_DIR}/package-lock.json
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMENT "Installing npm packages"
  VERBATIM)
add_custom_target(npm-packages DEPENDS ${installed})

file(GLOB_RECURSE NETKILN_TYPESCRIPT CONFIGURE_DEPENDS runtime-js/src/*.ts converter/assets/*.ts)

# netkiln_bundle(LIST NAME ENTRY [ESBUILD_FLAG...]): makes files/NAME in the current build folder, and adds it to LIST.
function(netkiln_bundle list name entry)
  set(output ${CMAKE_CURRENT_BINARY_DIR}/files/${name})
  add_custom_command(
    OUTPUT ${output}
    COMMAND ${NETKILN_WITH_NODE} ${PROJECT_SOURCE_DIR}/node_modules/.bin/esbuild ${entry} --bundle --format=esm
            --target=es2022 --log-level=warning --outfile=${output} ${ARGN}
    DEPENDS ${NETKILN_TYPESCRIPT} ${PROJECT_SOURCE_DIR}/package-lock.json npm-packages
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Bundling ${name}"
    VERBATIM)
  set(${list} ${${list}} ${output} PARENT_SCOPE)
endfunction()

# netkiln_copy(LIST FILE...): the same for files that need no bundling.
function(netkiln_copy list)
  foreach(file IN LISTS ARGN)
    cmake_path(GET file FILENAME name)
    configure_file(${file} files/${name} COPYONLY)
    list(APPEND ${list} ${CMAKE_CURRENT_BINARY_DIR}/files/${name})
  endforeach()
  set(${list} ${${list}} PARENT_SCOPE)
endfunction()
