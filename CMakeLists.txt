cmake_minimum_required(VERSION 3.22)
project(stoker VERSION 0.1.0 LANGUAGES CXX)

option(STOKER_TESTS "Build the C++ tests" OFF)
option(STOKER_PYTHON "Build the Python module" OFF)
set(STOKER_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# GCC 12 gives false -Wrestrict warnings about std::string.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>>")
if(STOKER_SANITIZE)
  add_compile_options(-fsanitize=${STOKER_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${STOKER_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(GIF REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET
  libhwy libjpeg libpng libwebp libwebpdemux libtiff-4 libdeflate libxxhash zlib)

# An object library, so that the linker keeps the ops and sources that register themselves.
file(GLOB_RECURSE engine_sources CONFIGURE_DEPENDS src/*.cpp)
add_library(stoker_engine OBJECT ${engine_sources})
target_include_directories(stoker_engine PUBLIC include src)
target_compile_definitions(stoker_engine PUBLIC HWY_DISABLED_TARGETS=HWY_SSSE3)
target_link_libraries(stoker_engine
  PUBLIC Threads::Threads fmt::fmt PkgConfig::libraries GIF::GIF
  PRIVATE nlohmann_json::nlohmann_json)

if(STOKER_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS tests/cpp/*.cpp)
  add_executable(stoker_tests ${test_sources})
  target_include_directories(stoker_tests PRIVATE tests/cpp)
  target_link_libraries(stoker_tests PRIVATE stoker_engine GTest::gtest_main)
  add_test(NAME stoker_tests COMMAND stoker_tests)
endif()
