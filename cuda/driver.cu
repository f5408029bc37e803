#include <dlfcn.h>

#include <string>

#include "driver.h"
#include "stoker/error.h"

namespace stoker::cuda {
namespace {

template <class... Arguments>
using DriverCall = CUresult (*)(Arguments...);

template <class... Arguments>
DriverCall<Arguments...> driver_call(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  return reinterpret_cast<DriverCall<Arguments...>>(dlsym(driver, name));
}

[[noreturn]] void fail_device(const std::string& message) {
  throw Error(ErrorKind::device, message);
}

std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

std::string advice_for(cudaError_t status) {
  int driver = 0;
  switch (status) {
    case cudaErrorMemoryAllocation:
      return "Lower the batch size, or the loader's prefetch or device_workspace; or leave it more "
             "memory, as with XLA_PYTHON_CLIENT_MEM_FRACTION for JAX.";
    case cudaErrorNoDevice:
      return "Check nvidia-smi and CUDA_VISIBLE_DEVICES, or pass device=\"cpu\".";
    case cudaErrorInsufficientDriver:
    case cudaErrorUnsupportedPtxVersion:
      cudaDriverGetVersion(&driver);
      return "The driver supports CUDA " + version_text(driver) + ", and stoker was built with " +
             version_text(CUDART_VERSION) + ". Update the driver, or build with an older nvcc.";
    case cudaErrorNoKernelImageForDevice:
      return "Build stoker with this GPU in STOKER_CUDA_ARCHITECTURES.";
    case cudaErrorInitializationError:
      return "CUDA does not survive a fork; start processes with the \"spawn\" method.";
    default:
      return "Pass device=\"cpu\" to go on without the GPU.";
  }
}

void check_driver(CUresult status, const char* action) {
  // The two interfaces give their errors the same numbers.
  check(static_cast<cudaError_t>(status), action);
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();
  fail_device(std::string("cannot ") + action + ": " + cudaGetErrorString(status) + ". " +
              advice_for(status));
}

CUcontext open_context(int ordinal) {
  int count = 0;
  check(cudaGetDeviceCount(&count), "use a GPU");
  if (ordinal >= count) {
    fail_device("there is no cuda:" + std::to_string(ordinal) + ", as this process sees " +
                std::to_string(count) + " GPU(s). Check CUDA_VISIBLE_DEVICES.");
  }
  CUdevice device = 0;
  CUcontext context = nullptr;
  check_driver(driver_call<CUdevice*, int>("cuDeviceGet")(&device, ordinal), "find the GPU");
  check_driver(driver_call<CUcontext*, CUdevice>("cuDevicePrimaryCtxRetain")(&context, device),
               "open the GPU");
  return context;
}

InContext::InContext(CUcontext context) {
  static const auto push = driver_call<CUcontext>("cuCtxPushCurrent_v2");
  push(context);
  cudaThreadExchangeStreamCaptureMode(&capture_mode_);
}

InContext::~InContext() {
  static const auto pop = driver_call<CUcontext*>("cuCtxPopCurrent_v2");
  cudaThreadExchangeStreamCaptureMode(&capture_mode_);
  CUcontext popped = nullptr;
  pop(&popped);
}

}  // namespace stoker::cuda
