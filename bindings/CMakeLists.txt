find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(_core NB_STATIC NB_SUPPRESS_WARNINGS NB_DOMAIN stoker NOSTRIP NOMINSIZE
  ${binding_sources})
target_link_libraries(_core PRIVATE stoker_engine)
target_compile_definitions(_core PRIVATE STOKER_VERSION="${PROJECT_VERSION}")

# Other wheels carry the same libraries, so nothing but the entry point may be visible.
if(APPLE)
  target_link_options(_core PRIVATE LINKER:-exported_symbol,_PyInit__core)
else()
  target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()

# A checkout's build goes straight into the package; a wheel's is installed there.
if(SKBUILD)
  set(package_folder ${CMAKE_CURRENT_BINARY_DIR})
else()
  set(package_folder ${PROJECT_SOURCE_DIR}/python/stoker)
endif()
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package_folder})
add_custom_command(TARGET _core POST_BUILD
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/write_stubs.py $<TARGET_FILE:_core>)
if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION stoker)
  install(FILES ${package_folder}/_core.pyi ${package_folder}/ops.pyi DESTINATION stoker)
endif()
