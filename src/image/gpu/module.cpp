// Finds and loads the CUDA module.
#include <dlfcn.h>

#include <filesystem>

#include "base/fail.h"
#include "image/gpu/backend.h"

namespace stoker::device {
namespace {

constexpr const char* kModuleFile = "libstoker_cuda.so";

std::shared_ptr<Backend> open_cuda_backend(int ordinal) {
  if (dlopen("libcuda.so.1", RTLD_NOW) == nullptr) {
    fail(ErrorKind::device,
         "there is no NVIDIA driver here (libcuda.so.1), so no GPU can be used. Pass "
         "device=\"cpu\", install the driver, or start the container with --gpus all.");
  }
  // Only the module beside this library is known to be of the same release.
  Dl_info library{};
  dladdr(&kModuleFile, &library);
  const auto path = std::filesystem::path(library.dli_fname).replace_filename(kModuleFile);
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = module != nullptr ? dlsym(module, "stoker_cuda_open") : nullptr;
  if (entry == nullptr) {
    fail(ErrorKind::device,
         "this stoker has no CUDA module ({}). Install it again from source with nvcc on the PATH, "
         "or pass device=\"cpu\" and move each batch to the GPU yourself.",
         dlerror());
  }
  return std::shared_ptr<Backend>(reinterpret_cast<Backend* (*)(int)>(entry)(ordinal));
}

}  // namespace

std::shared_ptr<Backend> (*open_backend)(int) = &open_cuda_backend;

}  // namespace stoker::device
