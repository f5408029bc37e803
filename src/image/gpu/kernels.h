#pragma once

#include "image/gpu/backend.h"
#include "image/gpu/compose_kernel.h"
#include "image/gpu/instruction_kernels.h"
#include "image/gpu/jpeg_kernels.h"
#include "image/gpu/skim_kernel.h"

namespace stoker::device {

// Calls `use` with a value of the kernel's type.
template <class Use>
auto with_kernel(Kernel kernel, const Use& use) {
  switch (kernel) {
    case Kernel::skim:
      return use(SkimKernel{});
    case Kernel::segments:
      return use(SegmentKernel{});
    case Kernel::color:
      return use(ColorKernel{});
    case Kernel::statistics:
      return use(StatisticsKernel{});
    case Kernel::resample:
      return use(ResampleKernel{});
    case Kernel::rgb8_instruction:
      return use(InstructionKernel<true>{});
    case Kernel::compose:
      return use(ComposeKernel{});
    default:
      return use(InstructionKernel<false>{});
  }
}

}  // namespace stoker::device
