// Any bytes are an array or a decode error.
#include "../require.h"
#include "record/fields/stored_arrays.h"
#include "stoker/error.h"

namespace stoker {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    const Tensor array = array_from_npy({data, size}, DType::bfloat16);
    require(cast_to(DType::float16, array).shape == array.shape, "a cast keeps the shape");
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::decode, "damage makes a bad sample");
  }
  return 0;
}

}  // namespace stoker
