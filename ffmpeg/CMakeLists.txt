# The optional FFmpeg module. Nothing else links FFmpeg, so stoker runs where that is missing.
file(GLOB module_sources CONFIGURE_DEPENDS *.cpp)
add_library(stoker_ffmpeg MODULE ${module_sources})
target_include_directories(stoker_ffmpeg PRIVATE ../include ../src)
target_link_libraries(stoker_ffmpeg PRIVATE PkgConfig::ffmpeg)
set_target_properties(stoker_ffmpeg PROPERTIES
  SUFFIX .so
  UNITY_BUILD ${STOKER_UNITY}
  INSTALL_RPATH_USE_LINK_PATH ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
stoker_place_module(stoker_ffmpeg)
