# The optional FFmpeg module. Nothing else links FFmpeg, so stoker runs where that is missing.
file(GLOB module_sources CONFIGURE_DEPENDS *.cpp)

function(add_ffmpeg_module name)
  add_library(${name} MODULE ${module_sources})
  target_include_directories(${name} PRIVATE ../include ../src)
  set_target_properties(${name} PROPERTIES
    SUFFIX .so
    UNITY_BUILD ${STOKER_UNITY}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  stoker_place_module(${name})
endfunction()

# A wheel bundles no FFmpeg. It has a module for each major release, linked against an LGPL build,
# and the one that loads is the one whose release the user has.
function(add_wheel_module folder)
  cmake_path(GET folder STEM release)
  set(name stoker_ffmpeg${release})
  add_ffmpeg_module(${name})
  target_include_directories(${name} SYSTEM PRIVATE ${folder}/include)
  foreach(library avformat avcodec avutil)
    target_link_libraries(${name} PRIVATE ${folder}/lib/lib${library}${CMAKE_SHARED_LIBRARY_SUFFIX})
  endforeach()
  # From site-packages/stoker, these paths lead to a conda environment's libraries.
  if(APPLE)
    set_target_properties(${name} PROPERTIES INSTALL_RPATH @loader_path/../../..)
  else()
    # patchelf also drops the build machine's path, which conda-forge's compiler adds.
    set_target_properties(${name} PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
    add_custom_command(TARGET ${name} POST_BUILD VERBATIM
      COMMAND patchelf --force-rpath --set-rpath $ORIGIN/../../.. $<TARGET_FILE:${name}>)
    target_link_options(${name} PRIVATE -static-libstdc++ LINKER:--exclude-libs,ALL,--gc-sections)
  endif()
endfunction()

if(STOKER_BUNDLE)
  file(GLOB releases ${STOKER_BUNDLE}/ffmpeg/*)
  foreach(folder IN LISTS releases)
    add_wheel_module(${folder})
  endforeach()
  return()
endif()

pkg_check_modules(ffmpeg QUIET IMPORTED_TARGET libavformat>=59 libavcodec>=59 libavutil>=57)
if(NOT ffmpeg_FOUND)
  message(WARNING "The libraries of FFmpeg 5 or later were not found: stoker will not read video.")
  return()
endif()
add_ffmpeg_module(stoker_ffmpeg)
target_link_libraries(stoker_ffmpeg PRIVATE PkgConfig::ffmpeg)
set_target_properties(stoker_ffmpeg PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
