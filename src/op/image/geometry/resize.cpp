#include <algorithm>

#include "op/arguments.h"

namespace stoker {
namespace {

struct SizeOrShorterSide {
  Size size;
  bool exact = false;
};

}  // namespace

template <>
struct Argument<SizeOrShorterSide> {
  static std::string annotation() { return "int | Sequence[int]"; }
  static std::string expected() { return "the shorter side or (height, width)"; }
  static bool parse(const Value& value, SizeOrShorterSide& target) {
    const List items = items_of(value);
    target.exact = items.size() != 1;
    return Argument<Size>::parse(target.exact ? value : items.front(), target.size);
  }
  static Value dump(const SizeOrShorterSide& source) {
    return source.exact ? Value(List{source.size.height, source.size.width}) : source.size.width;
  }
};

namespace {

struct Resize {
  SizeOrShorterSide target;
  Resizing resizing;
  std::optional<int> max_size;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Resizes to an exact size, or so that the shorter side has a given length.\n\n"
        "Pixel `i` is a weighted mean around `(i + 0.5) * scale`, where `scale` is the old length "
        "over the new. With one number, the longer side becomes `int(size * longer / shorter)`. "
        "'area' is Pillow's box filter, or without `antialias` the exact mean over the pixel.");
    parameters.required("size", target, "The shorter side, or (height, width).", kSide);
    resizing.declare_interpolation(parameters);
    parameters.optional("max_size", max_size,
                        "A limit on the longer side; the shorter then falls below `size`.", kSide);
    resizing.declare_antialias(parameters);
  }

  void check() const {
    if (max_size && target.exact) {
      fail(ErrorKind::argument, "Resize: max_size needs size to be one number, the shorter side.");
    }
    if (max_size && *max_size < target.size.width) {
      fail(ErrorKind::argument, "Resize: max_size must be at least size, {}; got {}.",
           target.size.width, *max_size);
    }
  }

  Size keeping_shape(Size image) const {
    const int64_t old_shorter = std::max(1, std::min(image.width, image.height));
    int64_t shorter = target.size.width;
    int64_t longer = shorter * std::max(image.width, image.height) / old_shorter;
    if (max_size && longer > *max_size) {
      shorter = std::max<int64_t>(1, *max_size * shorter / longer);
      longer = *max_size;
    }
    const Size wide{static_cast<int>(std::min<int64_t>(longer, 1 << 30)),
                    static_cast<int>(shorter)};
    return image.width > image.height ? wide : Size{wide.height, wide.width};
  }

  void infer(const ImageForm& input, ImageForm& output) const {
    if (target.exact) {
      output.size = target.size;
    } else if (input.size) {
      output.size = keeping_shape(*input.size);
    }
  }

  void plan(Program& program) const {
    resizing.resize(program, target.exact ? target.size : keeping_shape(program.size()));
  }
};

STOKER_OP(Resize);

}  // namespace
}  // namespace stoker
