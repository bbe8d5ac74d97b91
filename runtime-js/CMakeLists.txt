# Bundles the runtime, and embeds it in a library for converter/folder.cpp.

# A visitor downloads only the parts that were converted, so there is one bundle for each set of them, named like
# index+threads+wasm.js. The parts are in alphabetical order. `control` is If and Loop.
set(parts control threads wasm webgl webgpu)
set(bundles index)
foreach(part IN LISTS parts)
  list(TRANSFORM bundles APPEND +${part} OUTPUT_VARIABLE larger)
  list(APPEND bundles ${larger})
endforeach()
foreach(bundle IN LISTS bundles)
  if(NOT bundle MATCHES "wasm|web" OR (bundle MATCHES threads AND NOT bundle MATCHES wasm))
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
  netkiln_bundle(files ${bundle}.js src/index.ts --minify ${flags})
  # Node prints the whole line of an uncaught error. But a break could split the URLs that bundlers must find.
  set(layout "")
  if(NOT bundle MATCHES threads)
    set(layout --format max_line_len=400)
  endif()
  # Every visitor downloads this script, and Terser takes another 3% off it.
  set(script ${CMAKE_CURRENT_BINARY_DIR}/files/${bundle}.js)
  add_custom_command(
    OUTPUT ${script} APPEND
    COMMAND ${NETKILN_WITH_NODE} ${PROJECT_SOURCE_DIR}/node_modules/.bin/terser ${script} --module --compress passes=2
            --mangle ${layout} --output ${script})
endforeach()

# Each of these is a script of its own, which the converter puts before the bundle: see src/folder.ts.
foreach(part IN ITEMS defaults half inline labels profile sizes state)
  netkiln_bundle(files parts+${part}.js src/parts/${part}.ts --minify --format=iife --line-limit=400)
endforeach()

netkiln_bundle(files worker.js src/wasm/worker.ts --minify)
netkiln_bundle(files in-worker.js src/in-worker/client.ts --minify)
netkiln_bundle(files model-worker.js src/in-worker/server.ts --minify)
netkiln_bundle(files workerd.js src/workerd.ts)
netkiln_bundle(files image.js src/image.ts --minify)
netkiln_copy(files types/index.d.ts types/image.d.ts types/in-worker.d.ts)

add_library(netkiln_runtime STATIC)
netkiln_embed(netkiln_runtime runtime_files ${CMAKE_CURRENT_BINARY_DIR}/files ${files})
