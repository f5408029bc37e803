#pragma once

// Marks code that the host and a CUDA device both run.
#ifdef __CUDACC__
#define STOKER_PORTABLE __host__ __device__
#else
#define STOKER_PORTABLE
#endif

// Put this before a loop that the GPU must unroll to keep its arrays in registers.
#ifdef __CUDA_ARCH__
#define STOKER_UNROLL _Pragma("unroll")
#else
#define STOKER_UNROLL
#endif
