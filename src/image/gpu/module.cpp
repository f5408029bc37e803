// Finds and loads the CUDA module.
#include <dlfcn.h>

#include "base/fail.h"
#include "base/system/modules.h"
#include "image/gpu/backend.h"

namespace stoker::device {
namespace {

std::shared_ptr<Backend> open_cuda_backend(int ordinal) {
  if (dlopen("libcuda.so.1", RTLD_NOW) == nullptr) {
    fail(ErrorKind::device,
         "there is no NVIDIA driver here (libcuda.so.1), so no GPU can be used. Pass "
         "device=\"cpu\", install the driver, or start the container with --gpus all.");
  }
  std::string cause;
  void* entry = find_in_module("libstoker_cuda.so", "stoker_cuda_open", cause);
  if (entry == nullptr) {
    fail(ErrorKind::device,
         "this stoker has no CUDA module ({}). Install it again from source with nvcc on the PATH, "
         "or pass device=\"cpu\" and move each batch to the GPU yourself.",
         cause);
  }
  return std::shared_ptr<Backend>(reinterpret_cast<Backend* (*)(int)>(entry)(ordinal));
}

}  // namespace

std::shared_ptr<Backend> (*open_backend)(int) = &open_cuda_backend;

}  // namespace stoker::device
