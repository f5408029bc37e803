# For a self-contained wheel. STOKER_BUNDLE is the folder that scripts/wheel_libraries.py made.

# The compiler's C++ library is newer than that of the oldest systems the wheel runs on. libgcc
# stays shared: exceptions and ending threads unwind through several libraries, and need one copy.
if(NOT APPLE)
  target_link_options(_core PRIVATE -static-libstdc++)
endif()
if(STOKER_CUDA)
  target_link_options(stoker_cuda PRIVATE -static-libstdc++)
endif()
# The repairing tools follow this path to the libraries, and then remove it.
set_target_properties(_core PROPERTIES INSTALL_RPATH ${STOKER_BUNDLE}/lib)

execute_process(
  COMMAND ${Python_EXECUTABLE} -c
    "import importlib.metadata as m; print(*(f.locate() for f in m.files('nanobind') if f.name == 'LICENSE'), sep=';')"
  OUTPUT_VARIABLE nanobind_licences OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
install(FILES ${nanobind_licences} DESTINATION stoker/licenses/nanobind)
# robin-map comes with nanobind, and has its licence only at the top of its headers.
file(READ ${NB_DIR}/ext/robin_map/include/tsl/robin_map.h header)
string(FIND "${header}" "#ifndef" licence_length)
string(SUBSTRING "${header}" 0 ${licence_length} licence)
file(WRITE ${PROJECT_BINARY_DIR}/robin-map/LICENSE "${licence}")
install(DIRECTORY ${PROJECT_BINARY_DIR}/robin-map DESTINATION stoker/licenses)
install(DIRECTORY ${STOKER_BUNDLE}/licenses DESTINATION stoker)
