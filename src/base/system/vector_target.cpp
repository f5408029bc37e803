// STOKER_SIMD caps the instruction set, so that one machine can measure what lesser ones would do.
#include <hwy/targets.h>

#include <cstdlib>

#include "base/text.h"

namespace stoker {
namespace {

[[maybe_unused]] const bool kCapsVectorTarget = [] {
  const char* cap = std::getenv("STOKER_SIMD");
  if (cap == nullptr) return false;
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    // Better targets have lower bits.
    if (lower_case(hwy::TargetName(target)) == lower_case(cap)) hwy::DisableTargets(target - 1);
  }
  return true;
}();

}  // namespace
}  // namespace stoker
