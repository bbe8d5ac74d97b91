# The converter as WebAssembly. npm/build.ts puts it in the package.
add_executable(converter host.cpp)
target_link_libraries(converter PRIVATE netkiln_converter embind)
target_precompile_headers(converter REUSE_FROM netkiln_headers)
set_target_properties(converter PROPERTIES SUFFIX .mjs)
# Linking at -O2 would run Binaryen for minutes, for a tenth less code. The module gets its bytes from the package's
# own loader, and has no files but those of its host. A failed allocation must throw, as it does natively.
target_link_options(converter PRIVATE -fwasm-exceptions -O1 --strip-all -sASSERTIONS=0 -sMODULARIZE -sEXPORT_ES6
  -sENVIRONMENT=worker -sINCOMING_MODULE_JS_API=instantiateWasm -sDYNAMIC_EXECUTION=0 -sFILESYSTEM=0 --no-entry
  -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB -sABORTING_MALLOC=0 -sINITIAL_MEMORY=48MB -sSTACK_SIZE=16MB -Wl,--stack-first)
