# Bundles the runtime with esbuild, and embeds it in the library that writes a converted folder.

find_program(NETKILN_NPM npm REQUIRED)
cmake_path(GET NETKILN_NPM PARENT_PATH node_folder)
set(with_node ${CMAKE_COMMAND} -E env --modify PATH=path_list_prepend:${node_folder})

# Unlike `npm ci`, this leaves packages that already match the lock in place.
set(packages ${PROJECT_SOURCE_DIR}/node_modules/.package-lock.json)
add_custom_command(
  OUTPUT ${packages}
  COMMAND ${with_node} ${NETKILN_NPM} install --no-save --include=dev --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch ${packages}
  DEPENDS ${PROJECT_SOURCE_DIR}/package-lock.json
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMENT "Installing npm packages"
  VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.ts)
set(folder ${CMAKE_CURRENT_BINARY_DIR}/files)
set(files "")

function(netkiln_bundle name entry)
  add_custom_command(
    OUTPUT ${folder}/${name}
    COMMAND ${with_node} ${PROJECT_SOURCE_DIR}/node_modules/.bin/esbuild ${entry} --bundle --format=esm --target=es2022
            --log-level=warning --outfile=${folder}/${name} ${ARGN}
    DEPENDS ${sources} ${packages}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
    COMMENT "Bundling ${name}"
    VERBATIM)
  set(files ${files} ${folder}/${name} PARENT_SCOPE)
endfunction()

# A visitor downloads only the parts that were converted, so there is one bundle for each set of them, named like
# index+threads+wasm.js. The parts are in alphabetical order. `control` is wasm's If and Loop.
set(parts control threads wasm webgl webgpu)
set(bundles index)
foreach(part IN LISTS parts)
  list(TRANSFORM bundles APPEND +${part} OUTPUT_VARIABLE larger)
  list(APPEND bundles ${larger})
endforeach()
foreach(bundle IN LISTS bundles)
  if(bundle STREQUAL index OR (bundle MATCHES "control|threads" AND NOT bundle MATCHES wasm))
    continue()
  endif()
  set(flags "")
  foreach(part IN LISTS parts)
    string(TOUPPER WITH_${part} flag)
    if(bundle MATCHES ${part})
      list(APPEND flags --define:${flag}=true)
    else()
      list(APPEND flags --define:${flag}=false)
    endif()
  endforeach()
  # Node prints the whole line of an uncaught error. But a break could split the URLs that bundlers must find.
  if(NOT bundle MATCHES threads)
    list(APPEND flags --line-limit=400)
  endif()
  netkiln_bundle(${bundle}.js src/index.ts --minify ${flags})
endforeach()

netkiln_bundle(worker.js src/wasm/worker.ts --minify)
netkiln_bundle(workerd.js src/workerd.ts)
netkiln_bundle(image.js src/image.ts --minify)
foreach(name index.d.ts image.d.ts)
  configure_file(types/${name} ${folder}/${name} COPYONLY)
  list(APPEND files ${folder}/${name})
endforeach()

add_library(netkiln_folder STATIC ${PROJECT_SOURCE_DIR}/cli/folder.cpp ${PROJECT_SOURCE_DIR}/cli/folder_plan.cpp)
target_link_libraries(netkiln_folder PUBLIC netkiln_common)
netkiln_embed(netkiln_folder runtime_files ${folder} ${files})
