#pragma once

#include <vector>

#include "cpu/scratch.h"
#include "kernel/resample.h"
#include "program/resample.h"

namespace stoker {

// Resizes an image as its rows arrive. Each row is filtered along its length into a ring, and a row
// of the result is made as soon as the ring holds all that it needs.
class Resampler {
 public:
  // False when there are no kernels for this image.
  bool start(const Resample& resample, const ImageType& input, const ImageView& result);

  // Goes back to the first row.
  void rewind();

  void accept(const ImageView& strip, int first_row);

 private:
  enum class Method : uint8_t { nearest, fixed_point, floats };

  // The weights of one axis, `taps` for each pixel of the result.
  struct Weights {
    std::vector<int32_t> firsts;
    std::vector<int32_t> counts;
    std::vector<float> real;
    std::vector<int16_t> fixed;
    int taps = 0;

    void place(const Resample& resample, const ResampleAxis& axis, int length);
    void weigh(bool in_fixed_point);

    std::vector<Taps> windows;
  };

  void list_needed_rows();
  const std::byte* readable(const ImageView& strip, int y, size_t which);
  void accept_nearest(const ImageView& strip, int first_row);
  void filter_fixed(const ImageView& strip, int first_row);
  void filter_floats(const std::byte* row);
  void emit_ready_rows();

  template <class T>
  T* slot(size_t needed_row) const {
    return reinterpret_cast<T*>(ring_) + (needed_row & ring_mask_) * ring_stride_;
  }

  const ResampleKernels* kernels_ = nullptr;
  Method method_ = Method::nearest;
  ImageType input_;
  ImageView result_;  // upside down when the resize flips, so that its rows come in order
  bool rounds_ = false;
  Weights columns_;
  Weights rows_;
  std::vector<int32_t> needed_;  // the rows of the input that are used; rows_.firsts index it
  size_t filtered_ = 0;          // of needed_
  size_t emitted_ = 0;           // of the result's rows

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
