#pragma once

#include <array>

#include "image/cpu/passes.h"
#include "image/cpu/resampler.h"

namespace stoker {

// Runs programs on the vector kernels, one image at a time, keeping its scratch memory.
class Renderer final : public RowSink {
 public:
  // `destination` is dense, of the program's output type and layout. The input then arrives through
  // accept(), whole or in strips, and the last row completes the result. `program` must stay alive
  // until then.
  void start(const Program& program, std::byte* destination);
  void accept(const ImageView& strip, int first_row) override;

 private:
  enum class Head : uint8_t { write, resample, gather };

  void split_off_tail(const Program& program);
  ImageView place_for(const ImageType& type, bool is_last, const std::byte* in_use);
  size_t run_kernels(std::span<const Instruction> instructions, const Pass& pass);
  void run_body(ImageView image);

  std::byte* destination_ = nullptr;
  Rect window_;  // the part of the input that is used
  Head head_ = Head::write;
  ImageType head_type_;
  ImageView head_result_;
  std::span<const Instruction> body_;
  std::span<const Instruction> final_paints_;
  bool needs_writer_ = false;  // if false, the last instruction writes to the destination

  Resampler resampler_;
  Resampler later_resampler_;
  Writer writer_;
  Writer converter_;
  std::array<Scratch, 2> images_;
  Scratch image_memory_;
  Scratch row_memory_;
};

}  // namespace stoker
