#pragma once

// Marks code that the host and a CUDA device both run.
#ifdef __CUDACC__
#define STOKER_PORTABLE __host__ __device__
#else
#define STOKER_PORTABLE
#endif
