#pragma once

#include "base/image.h"
#include "image/program/program.h"

namespace stoker {

// Runs a program a pixel and an instruction at a time, rounding to the image's type after each
// instruction. It is the definition that the fast paths are tested against. `destination` is as for
// Renderer.
void run_reference(const Program& program, const ImageView& input, std::byte* destination);

// Fills in one statistic of an image.
void measure_reference(Statistic statistic, const Pixels& image, Statistics& statistics);

// One instruction of a program, into dense memory.
void run_reference_instruction(const Instruction& instruction, const ImageView& input,
                               std::byte* destination);

}  // namespace stoker
