#pragma once

#include "image/codec/codec.h"
#include "image/program/program.h"

namespace stoker {

// A program that gives the same image in fewer instructions.
Program fuse(const Program& program);

struct Plan {
  DecodeRequest decode;
  Program program;  // fused, and taking the decoded crop as its input
};

// Pushes a program's leading crop into the decoder and fuses the rest. The file is decoded at
// reduced size while `reduction_margin` times the resolution of an antialiased resize remains;
// a margin of 0 turns that off.
Plan plan_decoding(const Program& program, const ImageInfo& file, Color color,
                   double reduction_margin);

}  // namespace stoker
