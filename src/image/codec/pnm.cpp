// PBM, PGM and PPM, as text ("plain") or as bytes ("raw").
#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "base/fail.h"
#include "image/codec/formats.h"
#include "image/codec/row_writer.h"

namespace stoker {
namespace {

// Reads decimal numbers between white space and comments.
class PnmText {
 public:
  explicit PnmText(FileBytes text) : text_(text) {}

  // Nothing at the end of the file. A bitmap's digits need no space between them.
  std::optional<int64_t> next(bool single_digit = false) {
    constexpr int64_t kBeyondAnyLimit = int64_t{1} << 40;
    while (at_ < text_.size() && (is_space() || text_[at_] == '#')) skip_one();
    if (at_ == text_.size()) return std::nullopt;
    if (!is_digit()) fail_damaged(Format::pnm, fmt::format("byte {} should be a digit", at_ + 2));
    int64_t number = 0;
    do {
      number = std::min(number * 10 + (text_[at_++] - '0'), kBeyondAnyLimit);
    } while (!single_digit && at_ < text_.size() && is_digit());
    return number;
  }

  // What follows the one separator after the last number.
  FileBytes rest() {
    if (at_ < text_.size()) skip_one();
    return text_.subspan(at_);
  }

 private:
  bool is_digit() const { return text_[at_] >= '0' && text_[at_] <= '9'; }
  bool is_space() const { return text_[at_] == ' ' || (text_[at_] >= '\t' && text_[at_] <= '\r'); }

  // A character, or a comment with its line break.
  void skip_one() {
    if (text_[at_] == '#')
      at_ = std::min(as_text(text_).find_first_of("\r\n", at_), text_.size() - 1);
    ++at_;
  }

  FileBytes text_;
  size_t at_ = 0;
};

struct PnmHeader {
  Size size;
  bool plain = false;
  bool bitmap = false;
  size_t channels = 1;
  uint16_t largest = 1;

  size_t row_values() const { return channels * static_cast<size_t>(size.width); }
  size_t raw_stride() const {
    return bitmap ? (row_values() + 7) / 8 : row_values() * (largest > 255 ? 2 : 1);
  }
};

PnmHeader read_pnm_header(FileBytes file, PnmText& text) {
  const auto number = [&] {
    const std::optional<int64_t> value = text.next();
    if (!value) fail_cut(Format::pnm, file, "in its header");
    return *value;
  };
  const int kind = file[1] - '1';
  const int64_t width = number();
  PnmHeader header{checked_size(Format::pnm, width, number()), kind < 3, kind % 3 == 0,
                   kind % 3 == 2 ? 3U : 1U};
  const int64_t largest = header.bitmap ? 1 : number();
  if (largest < 1 || largest > 65535) {
    fail_damaged(Format::pnm, fmt::format("its largest value is {}, not 1 to 65,535", largest));
  }
  header.largest = static_cast<uint16_t>(largest);
  return header;
}

// Every value of a plain file.
const uint16_t* read_plain_values(FileBytes file, const PnmHeader& header, PnmText& text,
                                  ScratchBuffer& buffer) {
  const size_t count = header.row_values() * static_cast<size_t>(header.size.height);
  auto* values = buffer.reserve<uint16_t>(std::min(count, file.size()));
  for (size_t i = 0; i < count; ++i) {
    const std::optional<int64_t> value = text.next(header.bitmap);
    if (!value) {
      fail_cut_in_row(Format::pnm, file, static_cast<int64_t>(i / header.row_values()),
                      header.size.height);
    }
    if (*value > header.largest) {
      fail_damaged(Format::pnm, fmt::format("it holds the value {}, above its own limit of {}",
                                            *value, header.largest));
    }
    values[i] = static_cast<uint16_t>(*value);
  }
  return values;
}

// What each stored value becomes.
template <class T>
std::vector<T> pnm_levels(const PnmHeader& header, Color color) {
  if (header.bitmap) return {1, 0};  // into bilevel_palette()
  const double full = keeps_values(color) ? header.largest : static_cast<T>(~T{0});
  std::vector<T> levels(size_t{header.largest} + 1);
  for (size_t value = 0; value < levels.size(); ++value) {
    levels[value] = static_cast<T>(std::lrint(static_cast<double>(value) / header.largest * full));
  }
  return levels;
}

// `read(y, i)` gives value `i` of row `y`.
template <class Read>
void write_pnm(const DecodeJob& job, const PnmHeader& header, CodecScratch& scratch, Read read) {
  const DecodeRequest& request = job.request;
  const bool is_scaled_later = request.bits > 0 && job.info.stored.word_bits > 0;
  const bool wide = !header.bitmap && (keeps_values(request.color) || is_scaled_later
                                           ? header.largest > 255
                                           : request.dtype == DType::uint16);
  const Palette palette = bilevel_palette();
  const PixelLayout layout = header.bitmap          ? PixelLayout::palette
                             : header.channels == 1 ? PixelLayout::gray
                                                    : PixelLayout::rgb;
  RowWriter writer(job, {layout, wide ? DType::uint16 : DType::uint8, &palette}, scratch);
  const size_t first = header.channels * static_cast<size_t>(job.request.crop.x);
  const size_t count = header.channels * static_cast<size_t>(job.request.crop.width);
  const auto write = [&]<class T>(const std::vector<T>& levels) {
    writer.write_each_row(scratch.expanded, [&](int y, uint8_t* row) {
      for (size_t i = 0; i < count; ++i) {
        const uint16_t value = read(static_cast<size_t>(y), first + i);
        reinterpret_cast<T*>(row)[i] = levels[std::min(value, header.largest)];
      }
    });
  };
  if (wide) {
    write(pnm_levels<uint16_t>(header, job.request.color));
  } else {
    write(pnm_levels<uint8_t>(header, job.request.color));
  }
}

}  // namespace

ImageInfo probe_pnm(FileBytes file) {
  PnmText text(file.subspan(2));
  const PnmHeader header = read_pnm_header(file, text);
  StoredPixels stored{static_cast<int>(header.channels),
                      header.largest > 255 ? DType::uint16 : DType::uint8};
  // Most writers give 65,535 as the maximum of any 16-bit data.
  if (header.largest == 65535) stored.word_bits = 16;
  return {.format = Format::pnm, .size = header.size, .stored = stored};
}

void decode_pnm(const DecodeJob& job, CodecScratch& scratch) {
  PnmText text(job.file.subspan(2));
  const PnmHeader header = read_pnm_header(job.file, text);
  if (header.plain) {
    const uint16_t* values = read_plain_values(job.file, header, text, scratch.stored);
    write_pnm(job, header, scratch,
              [&](size_t y, size_t i) { return values[y * header.row_values() + i]; });
    return;
  }

  const FileBytes raw = text.rest();
  const size_t stride = header.raw_stride();
  if (const auto rows = static_cast<int64_t>(raw.size() / stride); rows < header.size.height) {
    fail_cut_in_row(Format::pnm, job.file, rows, header.size.height);
  }
  if (header.largest == 255) {
    RowWriter(job, {header.channels == 1 ? PixelLayout::gray : PixelLayout::rgb}, scratch)
        .write_crop_of(raw.data(), static_cast<ptrdiff_t>(stride));
    return;
  }
  write_pnm(job, header, scratch, [&](size_t y, size_t i) -> uint16_t {
    const uint8_t* row = &raw[y * stride];
    if (header.bitmap) return bit_field_at(row, i, 1);
    return header.largest > 255 ? big16(row + 2 * i) : row[i];
  });
}

}  // namespace stoker
