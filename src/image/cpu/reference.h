#pragma once

#include "base/image.h"
#include "image/program/program.h"

namespace stoker {

// Runs a program one pixel and one instruction at a time, rounding after each instruction. The fast
// paths are tested against it. `destination` is as for Renderer.
void run_reference(const Program& program, const ImageView& input, std::byte* destination);

// Fills in one statistic of an image.
void measure_reference(Statistic statistic, const Pixels& image, Statistics& statistics);

// One instruction of a program, into dense memory.
void run_reference_instruction(const Instruction& instruction, const ImageView& input,
                               std::byte* destination);

}  // namespace stoker
