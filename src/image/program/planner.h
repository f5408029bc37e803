// The planner turns the program that the ops built into the least work that gives its result.
//
// It needs only the file's header. fuse() moves crops and flips to the front and merges what it
// can. plan_decoding() then asks the decoder for just the pixels that the first instruction reads,
// at a reduced size where that is allowed.
#pragma once

#include "image/codec/codec.h"
#include "image/program/program.h"

namespace stoker {

// Returns a program that gives the same image in fewer instructions.
Program fuse(const Program& program);

struct Plan {
  DecodeRequest decode;
  Program program;  // fused, and taking the decoded crop as its input
};

// Moves a program's leading crop into the decoder and fuses the rest. The file is decoded at
// reduced size if that leaves `reduction_margin` times the resolution of an antialiased resize. A
// margin of 0 turns that off.
Plan plan_decoding(const Program& program, const ImageInfo& file, Color color,
                   double reduction_margin);

}  // namespace stoker
