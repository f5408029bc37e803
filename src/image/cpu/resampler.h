#pragma once

#include <vector>

#include "image/cpu/resample_weights.h"
#include "image/cpu/scratch.h"
#include "image/cpu/writer.h"

namespace stoker {

// Resizes an image as its rows arrive, holding only a few of them at a time.
//
// Each input row that is needed is resized horizontally into a ring buffer. As soon as the ring
// holds all the rows under an output row's filter, they are combined vertically. Flips only change
// the order of weights and rows. 8-bit images use fixed point, and all others floats.
class Resampler {
 public:
  // Returns false if no kernel fits this image. With a `writer`, finished rows are passed to it,
  // and `result` is only scratch space.
  bool start(const Resample& resample, const ImageType& input, const ImageView& result,
             Writer* writer);

  // Goes back to the first row.
  void rewind();

  void accept(const ImageView& strip, int first_row);

 private:
  enum class Method : uint8_t { nearest, pairs, fixed_point, exact, floats };

  void choose_method(const Resample& resample);
  void list_needed_rows();
  void accept_nearest(const ImageView& strip, int first_row);
  void filter_fixed(const ImageView& strip, int first_row);
  void filter_floats(const std::byte* row);
  void emit_ready_rows();
  std::byte* next_row() const;
  void finish_row();

  template <class T>
  T* slot(size_t needed_row) const {
    return reinterpret_cast<T*>(ring_) + (needed_row & ring_mask_) * ring_stride_;
  }

  const ResampleKernels* kernels_ = nullptr;
  Method method_ = Method::nearest;
  ImageType input_;
  ImageView result_;
  Writer* writer_ = nullptr;
  Numbering order_;  // the order in which output rows are made; a flip reverses it
  Arithmetic arithmetic_ = Arithmetic::own;
  bool copies_columns_ = false;  // an exact resize leaves the width as it is
  bool rounds_ = false;
  int fraction_bits_ = 0;
  AxisWeights columns_;
  AxisWeights rows_;
  std::vector<int32_t> needed_;  // the rows of the input that are used; rows_.firsts index it
  size_t filtered_ = 0;          // how many of needed_ are done
  size_t emitted_ = 0;           // how many output rows are done
  size_t written_ = 0;           // how many of those the writer has got

  Scratch ring_memory_;
  std::byte* ring_ = nullptr;
  size_t ring_mask_ = 0;
  size_t ring_stride_ = 0;  // in elements
  Scratch line_memory_;
  size_t line_length_ = 0;  // the elements of an input row that the kernels may read
  std::vector<const int16_t*> fixed_sources_;
  std::vector<const float*> float_sources_;
};

}  // namespace stoker
