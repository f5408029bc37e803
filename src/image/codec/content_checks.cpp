#include "image/codec/content_checks.h"

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "base/fail.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr int kWhite = 65535;
constexpr int kOneOf8Bits = 257;

// An image with nothing brighter has at most 12 bits of data, or is nearly black.
constexpr int kWhiteOf12Bits = 4095;

// The ranges of an image's colour channels, on 0 to 65,535.
struct Levels {
  std::array<int, 3> low{kWhite, kWhite, kWhite};
  std::array<int, 3> high{};
  int bits_set = 0;  // in any value

  template <class T>
  void add_row(const T* pixel, int width, int channels) {
    constexpr int kScale = sizeof(T) == 1 ? kOneOf8Bits : 1;
    for (int x = 0; x < width; ++x, pixel += channels) {
      for (size_t c = 0; c < 3; ++c) {
        const int value = pixel[channels < 3 ? 0 : c] * kScale;
        low[c] = std::min(low[c], value);
        high[c] = std::max(high[c], value);
        bits_set |= value;
      }
    }
  }

  int contrast() const { return std::max({high[0] - low[0], high[1] - low[1], high[2] - low[2]}); }

  // The largest value as the file stores it.
  int largest(const StoredPixels& stored) const {
    return stored.white_is_zero ? kWhite - std::ranges::min(low) : std::ranges::max(high);
  }
};

// Measures rows until `is_enough` says so, and passes them all on to `next`, which may be null.
class LevelMeter final : public RowSink {
 public:
  LevelMeter(RowSink* next, std::function<bool(const Levels&)> is_enough)
      : next_(next), is_enough_(std::move(is_enough)) {}

  void accept(const ImageView& strip, int first_row) override {
    for (int y = 0; y < strip.size.height && !has_enough(); ++y) {
      if (strip.dtype == DType::uint8) {
        levels_.add_row(strip.row<uint8_t>(y), strip.size.width, strip.channels);
      } else {
        levels_.add_row(strip.row<uint16_t>(y), strip.size.width, strip.channels);
      }
    }
    if (next_ != nullptr) next_->accept(strip, first_row);
  }

  bool has_enough() const { return is_enough_(levels_); }
  const Levels& levels() const { return levels_; }

 private:
  RowSink* next_;
  std::function<bool(const Levels&)> is_enough_;
  Levels levels_;
};

bool may_be_nearly_black(const StoredPixels& stored, const DecodeRequest& request) {
  const int kept_bits = request.dtype == DType::uint8 ? 8 : 16;
  return stored.word_bits > kept_bits && request.bits == 0 && !keeps_values(request.color);
}

bool drops_alpha(const StoredPixels& stored, const DecodeRequest& request) {
  if (request.uses_alpha() || request.color == Color::stored) return false;
  return request.color == Color::index ? stored.alpha == Alpha::in_pixels
                                       : stored.alpha != Alpha::none;
}

class CheckedDecoding {
 public:
  CheckedDecoding(const DecodeJob& job, CodecScratch& scratch, DecodeFunction decode)
      : job_(job), scratch_(scratch), decode_(decode) {}

  void run() {
    const StoredPixels& stored = job_.info.stored;
    bool checks_depth = may_be_nearly_black(stored, job_.request);
    if (checks_depth && stored.declared_bits > 0) checks_depth = !settle_declared_bits();
    const bool checks_alpha = drops_alpha(stored, job_.request);

    // The crop may have been rounded to 8 bits, and a background would brighten it.
    const bool is_blended = job_.request.background && stored.alpha != Alpha::none;
    const auto is_bright = [&](const Levels& levels) {
      return !is_blended && levels.largest(stored) > kWhiteOf12Bits + kOneOf8Bits;
    };
    LevelMeter meter(job_.sink, [&](const Levels& levels) {
      return (!checks_depth || is_bright(levels)) && (!checks_alpha || has_detail(levels));
    });
    decode_({job_.file, job_.info, job_.request, &meter}, scratch_);

    if (checks_alpha && !has_detail(meter.levels())) check_alpha();
    if (checks_depth && !is_bright(meter.levels())) check_depth();
  }

 private:
  // Lossy compression moves a flat colour by a few levels.
  bool has_detail(const Levels& levels) const {
    const bool may_be_lossy = job_.info.format == Format::webp || job_.info.format == Format::other;
    return levels.contrast() > (may_be_lossy ? 3 * kOneOf8Bits : 0);
  }

  Levels measure_whole(const std::function<bool(const Levels&)>& is_enough,
                       std::optional<std::array<uint8_t, 3>> background = {}) const {
    LevelMeter meter(nullptr, is_enough);
    const DecodeRequest whole{.crop = Rect::whole(job_.info.size),
                              .dtype = DType::uint16,
                              .bits = job_.request.bits,
                              .background = background};
    decode_({job_.file, job_.info, whole, &meter}, scratch_);
    return meter.levels();
  }

  // Returns whether the declared depth decides the scaling, and sets the request's `bits` if
  // needed. PNG requires data to be scaled up to 16 bits, but camera software leaves it in the low
  // bits. In a dark image that was scaled up, all bits below the data but a rounding bit are zero.
  bool settle_declared_bits() {
    const StoredPixels& stored = job_.info.stored;
    const bool is_png = job_.info.format == Format::png;
    if (stored.declared_bits == 16) return true;
    const auto exceeds = [&](const Levels& levels) {
      return levels.largest(stored) >= 1 << stored.declared_bits;
    };
    const Levels levels = measure_whole(exceeds);
    if (exceeds(levels)) return is_png;
    const int below_data = (1 << (16 - stored.declared_bits)) - 2;
    if (!is_png || stored.declared_bits <= 8 || (levels.bits_set & below_data) != 0) {
      job_.request.bits = stored.declared_bits;
    }
    return true;
  }

  void check_depth() const {
    const StoredPixels& stored = job_.info.stored;
    const int largest = measure_whole([&](const Levels& levels) {
                          return levels.largest(stored) > kWhiteOf12Bits;
                        }).largest(stored);
    if (largest > kWhiteOf12Bits) return;
    // Only the top 16 of 32 bits were measured, so such an image need not be black when they are 0.
    if (stored.word_bits == 32) {
      fail(ErrorKind::decode,
           "the TIFF has 32 bits a sample but uses only the low ones, so it would be nearly black "
           "even at depth=16. Give the depth of its data as bits=, such as bits=16, or keep its "
           "values with color=\"stored\".");
    }
    if (largest == 0) return;
    fail(ErrorKind::decode,
         "the {}'s largest value is {} of 65,535, so at 8 bits it would be nearly {}. Give the "
         "depth of its data as bits=, such as bits=12, or keep its values with depth=16. If the "
         "data does have 16 bits, pass bits=16.",
         title_of(job_.info.format), with_commas(largest),
         stored.white_is_zero ? "white" : "black");
  }

  void check_alpha() const {
    const auto is_enough = [this](const Levels& levels) { return has_detail(levels); };
    if (job_.request.color == Color::index) {
      // A mask's indices may vary where its palette's colours do not.
      LevelMeter meter(nullptr, is_enough);
      DecodeRequest whole = job_.request;
      whole.crop = Rect::whole(job_.info.size);
      decode_({job_.file, job_.info, whole, &meter}, scratch_);
      if (meter.has_enough()) return;
    }
    const Levels colors = measure_whole(is_enough);
    if (has_detail(colors)) return;
    std::array<uint8_t, 3> opposite{};
    for (size_t c = 0; c < 3; ++c) opposite[c] = colors.high[c] > kWhite / 2 ? 0 : 255;
    if (!has_detail(measure_whole(is_enough, opposite))) return;
    if (job_.request.color == Color::index) {
      fail(ErrorKind::decode,
           "the {} has one colour throughout, and the mask is in its alpha channel alone. "
           "background= does not apply to masks: save the alpha channel as a grey image.",
           title_of(job_.info.format));
    }
    fail(ErrorKind::decode,
         "the {} has one colour throughout, and its drawing is in the alpha channel alone. Give a "
         "colour to draw it on, such as background=\"{}\", or keep alpha with color=\"rgba\".",
         title_of(job_.info.format), opposite[1] == 0 ? "black" : "white");
  }

  DecodeJob job_;
  CodecScratch& scratch_;
  DecodeFunction decode_;
};

}  // namespace

void decode_with_checks(const DecodeJob& job, CodecScratch& scratch, DecodeFunction decode) {
  const StoredPixels& stored = job.info.stored;
  if (may_be_nearly_black(stored, job.request) || drops_alpha(stored, job.request)) {
    CheckedDecoding(job, scratch, decode).run();
  } else {
    decode(job, scratch);
  }
}

}  // namespace stoker
