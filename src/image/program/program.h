#pragma once

#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "base/image.h"
#include "image/program/byte_color.h"
#include "image/program/clahe.h"
#include "image/program/color.h"
#include "image/program/convert.h"
#include "image/program/displace.h"
#include "image/program/filters.h"
#include "image/program/moves.h"
#include "image/program/paint.h"
#include "image/program/pillow_warp.h"
#include "image/program/resample.h"
#include "image/program/torch_color.h"
#include "image/program/torch_warp.h"
#include "image/program/warp.h"
#include "stoker/tensor.h"

namespace stoker {

enum class Layout : uint8_t { unset, nhwc, nchw };

using Primitive =
    std::variant<Crop, Extend, Orient, Resample, Warp, Convert, Tone, Saturate, Hsv, Blur, Sharpen,
                 Paint, Convolve, Median, Displace, Paste, Lookup, BoxBlur, PillowWarp, GrayBlend,
                 ChangeColorSpace, Clahe, TorchWarp, TorchHue, PermuteChannels>;

// Null for a primitive that has none.
Attachment* attachment_of(Primitive& primitive);

struct Instruction {
  Primitive primitive;
  ImageType input;
  ImageType output;
};
static_assert(std::is_trivially_copyable_v<Instruction>);

// The list of operations for one image. Ops append to it without seeing pixels, and the CPU or the
// GPU runs it later. Each instruction is a primitive with its input and output types.
class Program {
 public:
  explicit Program(const ImageType& input);

  const ImageType& input() const { return input_; }
  const ImageType& output() const {
    return instructions_.empty() ? input_ : instructions_.back().output;
  }
  Size size() const { return output().size; }
  bool empty() const { return instructions_.empty(); }
  std::span<const Instruction> instructions() const { return instructions_; }

  // The layout of the result. Until an op or the loader sets it, NHWC is written.
  Layout layout() const { return layout_; }
  void set_layout(Layout layout) { layout_ = layout; }

  // Throws when the image is of a kind that no primitive takes, or would grow too large.
  void append(const Primitive& primitive);
  Instruction remove_last();

  // These append nothing where the image would stay as it is.
  void crop(Rect area, const Border& border = {});  // `area` may reach beyond the image
  void orient(Orient orient);
  void resize(Size size, Filter filter, bool antialias);
  void convert(const Convert& convert);
  void fill(Rect area, const PerChannel& color);
  void saturate(float factor);
  void change_hsv(const Hsv& hsv);

  // Keeps the data for a primitive. Programs that are derived from this one, as by fuse(), borrow
  // it.
  Attachment attach(Tensor data);
  Attachment attach(std::span<const float> values);

  // Turns a stored image upright, by its EXIF value.
  void apply_orientation(int exif_orientation);

  // Converts one value for all channels, or one for each, to the form that primitives take.
  PerChannel per_channel(std::span<const double> values);

  // Returns this program restricted to at most kMaxChannels channels, from `first` on.
  Program band(int first) const;

 private:
  ImageType input_;
  std::vector<Instruction> instructions_;
  std::vector<std::vector<double>> tables_;
  std::vector<Tensor> attachments_;
  Layout layout_ = Layout::unset;
};

// Whether the primitive needs values from 0 to ImageType::white. kNeedsWhite is the error if not.
bool needs_white(const Primitive& primitive);
inline constexpr std::string_view kNeedsWhite =
    "a colour op needs values that run from black at 0 to white; put it before Normalize, or "
    "before a Rescale that has an offset.";

// The part that two rectangles share, which may have no area.
Rect intersection(Rect first, Rect second);

}  // namespace stoker
