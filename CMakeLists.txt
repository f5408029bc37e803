cmake_minimum_required(VERSION 3.22)
project(stoker VERSION 0.1.0 LANGUAGES CXX)

option(STOKER_LIBRARY "Build and install the shared C++ library" ON)
option(STOKER_PYTHON "Build the Python module" OFF)
option(STOKER_TESTS "Build the C++ tests" OFF)
option(STOKER_BENCHMARKS "Build the C++ benchmarks" OFF)
option(STOKER_FUZZ "Build the libFuzzer targets (needs Clang)" OFF)
option(STOKER_AVX512 "Build AVX-512 kernels too, on x86-64" ON)
option(STOKER_UNITY "Compile a folder at a time: a quicker first build, slower rebuilds" OFF)
set(STOKER_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")
set(STOKER_BUNDLE "" CACHE PATH "Where the libraries of a self-contained wheel are")

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/cmake)
include(StokerFlags)
include(StokerDependencies)
include(StokerSources)
include(StokerVectorTargets)

# An object library, so that the linker keeps the ops and sources that register themselves.
add_library(stoker_engine OBJECT)
stoker_add_sources(stoker_engine src)
target_include_directories(stoker_engine PUBLIC include src)
target_compile_definitions(stoker_engine PUBLIC HWY_DISABLED_TARGETS=${STOKER_DISABLED_TARGETS})
target_link_libraries(stoker_engine
  PUBLIC Threads::Threads fmt::fmt PkgConfig::libraries
  PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
# These kernels are plain loops, to be vectorised with no change to any rounding.
set_source_files_properties(src/image/kernel/exact.cpp PROPERTIES COMPILE_OPTIONS
  "-ffp-contract=off;-fno-trapping-math;-fno-math-errno;$<$<NOT:$<BOOL:${STOKER_SANITIZE}>>:-O3>")
# fmt 9's light header has all that the engine uses. fmt 12 must be asked to keep it so.
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  target_compile_definitions(stoker_engine PUBLIC FMT_DEPRECATED_HEAVY_CORE FMT_DEPRECATED=)
endif()

if(STOKER_LIBRARY)
  include(StokerLibrary)
endif()

if(STOKER_PYTHON)
  add_subdirectory(bindings)
  set_target_properties(_core PROPERTIES UNITY_BUILD ${STOKER_UNITY} UNITY_BUILD_BATCH_SIZE 0)
endif()

if(STOKER_TESTS)
  enable_testing()
  add_executable(stoker_tests)
  stoker_add_sources(stoker_tests tests/cpp)
  target_include_directories(stoker_tests PRIVATE tests/cpp)
  target_link_libraries(stoker_tests PRIVATE stoker_engine GTest::gtest_main)
  add_test(NAME stoker_tests COMMAND stoker_tests)
endif()

if(STOKER_SANITIZE AND STOKER_TESTS)
  include(StokerSanitizedBuild)
endif()

if(NOT DEFINED STOKER_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(CMAKE_CUDA_COMPILER)
    find_package(CUDAToolkit 12 QUIET)
  endif()
endif()
option(STOKER_CUDA "Build the CUDA module; on where nvcc 12 or later works" ${CUDAToolkit_FOUND})
if(STOKER_CUDA)
  set(CMAKE_CUDA_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
  enable_language(CUDA)
  add_subdirectory(cuda)
endif()

if(STOKER_BUNDLE)
  include(StokerBundle)
endif()

if(STOKER_BENCHMARKS)
  file(GLOB benchmark_sources CONFIGURE_DEPENDS benchmarks/cpp/*.cpp)
  foreach(source IN LISTS benchmark_sources)
    cmake_path(GET source STEM name)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE stoker_engine)
  endforeach()
endif()

if(STOKER_FUZZ)
  add_subdirectory(fuzz)
endif()
