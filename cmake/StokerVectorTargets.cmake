# Sets STOKER_DISABLED_TARGETS. Each of Highway's targets compiles every kernel once more, so those
# that add nothing are left out. Of x86's targets, the better ones have the lower bits.

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # The kernels need vectors of a known size, and whatever has SVE has NEON too.
  set(STOKER_DISABLED_TARGETS "(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
elseif(STOKER_SANITIZE)
  # Instrumented kernels are slow to compile: only AVX2 and the baseline.
  set(STOKER_DISABLED_TARGETS "(HWY_SSSE3|HWY_SSE4|(HWY_AVX2-1))")
elseif(NOT STOKER_AVX512)
  set(STOKER_DISABLED_TARGETS "(HWY_SSSE3|(HWY_AVX2-1))")
elseif(libraries_libhwy_VERSION VERSION_GREATER 1.0.3)
  # Later releases add several flavours of AVX-512.
  set(STOKER_DISABLED_TARGETS "(HWY_SSSE3|(HWY_AVX3-1))")
else()
  set(STOKER_DISABLED_TARGETS HWY_SSSE3)
endif()
