# The shared library, and what `find_package(stoker)` needs to find it once it is installed.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(stoker SHARED)
add_library(stoker::stoker ALIAS stoker)
target_link_libraries(stoker PRIVATE stoker_engine)
target_compile_features(stoker PUBLIC cxx_std_20)
target_include_directories(stoker PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(stoker PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  INSTALL_RPATH_USE_LINK_PATH ON)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/stoker)
write_basic_package_version_file(stokerConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS stoker EXPORT stoker LIBRARY COMPONENT library)
install(DIRECTORY include/stoker TYPE INCLUDE COMPONENT library)
install(EXPORT stoker NAMESPACE stoker:: FILE stokerConfig.cmake
  DESTINATION ${package_folder} COMPONENT library)
install(FILES ${PROJECT_BINARY_DIR}/stokerConfigVersion.cmake
  DESTINATION ${package_folder} COMPONENT library)
