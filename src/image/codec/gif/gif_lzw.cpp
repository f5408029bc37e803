// giflib refuses code sizes above 8, which some writers use and browsers and Pillow accept.
#include "image/codec/gif/gif_lzw.h"

#include <algorithm>
#include <array>
#include <optional>

namespace stoker {
namespace {

constexpr int kWidestLzwCode = 12;
constexpr uint32_t kLzwCodes = 1U << kWidestLzwCode;

// Reads codes, low bit first, from sub-blocks that each start with their length.
class LzwCodeReader {
 public:
  explicit LzwCodeReader(FileBytes blocks) : blocks_(blocks) {}

  std::optional<uint32_t> next(int width) {
    while (bit_count_ < width) {
      ran_out_ = position_ == blocks_.size();
      if (ran_out_) return std::nullopt;
      const uint8_t byte = blocks_[position_++];
      if (left_in_block_ > 0) {
        bits_ |= uint32_t{byte} << bit_count_;
        bit_count_ += 8;
        --left_in_block_;
      } else if (byte == 0) {
        return std::nullopt;
      } else {
        left_in_block_ = byte;
      }
    }
    const uint32_t code = bits_ & ((1U << width) - 1);
    bits_ >>= width;
    bit_count_ -= width;
    return code;
  }

  bool ran_out() const { return ran_out_; }

 private:
  FileBytes blocks_;
  size_t position_ = 0;
  int left_in_block_ = 0;
  uint32_t bits_ = 0;
  int bit_count_ = 0;
  bool ran_out_ = false;
};

// Each string in the dictionary has already been written, so it is kept as a place in the output.
struct LzwString {
  size_t start = 0;
  size_t length = 0;
};

}  // namespace

LzwResult expand_gif_lzw(FileBytes blocks, int code_size, std::span<uint8_t> out) {
  const uint32_t clear_code = 1U << code_size;
  const uint32_t end_code = clear_code + 1;
  std::array<LzwString, kLzwCodes> dictionary;
  LzwCodeReader reader(blocks);
  uint32_t defined = end_code + 1;
  int width = code_size + 1;
  LzwString previous;
  size_t count = 0;

  while (count < out.size()) {
    const std::optional<uint32_t> code = reader.next(width);
    if (!code || *code == end_code) break;
    if (*code == clear_code) {
      defined = end_code + 1;
      width = code_size + 1;
      previous = {};
      continue;
    }
    if (previous.length > 0 && defined < kLzwCodes) {
      dictionary[defined++] = {previous.start, previous.length + 1};
    }
    if (*code >= defined) break;
    previous = {count, 1};
    if (*code < clear_code) {
      out[count++] = static_cast<uint8_t>(*code);
    } else {
      // A byte at a time, because the newest string ends with the first byte that it writes.
      const LzwString string = dictionary[*code];
      previous.length = std::min(string.length, out.size() - count);
      for (size_t i = 0; i < previous.length; ++i) out[count++] = out[string.start + i];
    }
    if (defined >= 1U << width && width < kWidestLzwCode) ++width;
  }
  return {count, reader.ran_out()};
}

}  // namespace stoker
