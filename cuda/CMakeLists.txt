# The optional CUDA module. It links the CUDA runtime statically and finds the driver when it runs,
# so it builds with no GPU and needs nothing installed but the driver.
set(STOKER_CUDA_ARCHITECTURES "" CACHE STRING
  "GPUs to compile for, as CUDA_ARCHITECTURES takes them; by default this machine's")
if(NOT STOKER_CUDA_ARCHITECTURES)
  include(StokerCudaArchitectures)
  stoker_cuda_architectures(STOKER_CUDA_ARCHITECTURES)
endif()
message(STATUS "stoker's CUDA architectures: ${STOKER_CUDA_ARCHITECTURES}")

# CMake before 3.25.2 does not know nvcc's flag for C++20.
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)

add_library(stoker_cuda MODULE backend.cu driver.cu kernels.cu stream_fence.cu)
target_include_directories(stoker_cuda PRIVATE ../include ../src)
target_link_libraries(stoker_cuda PRIVATE ${CMAKE_DL_LIBS})
# No fused multiply-adds, which would round table ops otherwise than the CPU does.
target_compile_options(stoker_cuda PRIVATE --expt-relaxed-constexpr --fmad=false)
target_link_options(stoker_cuda PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(stoker_cuda PROPERTIES
  CUDA_ARCHITECTURES "${STOKER_CUDA_ARCHITECTURES}"
  CUDA_RUNTIME_LIBRARY Static
  CUDA_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
stoker_place_module(stoker_cuda)
