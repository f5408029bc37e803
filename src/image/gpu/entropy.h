// Huffman decoding for one GPU thread. A file with an index is known to be valid, but even invalid
// data causes no access out of bounds.
#pragma once

#include "image/codec/jpeg/block_math.h"

namespace stoker::device {

class EntropyReader {
 public:
  STOKER_PORTABLE EntropyReader(const uint8_t* data, uint32_t size, uint32_t bit_offset)
      : data_(data), size_(size), next_(bit_offset / 8) {
    refill();
    drop(static_cast<int>(bit_offset % 8));
  }

  // Ensures that 32 bits are buffered, which is enough for any code and its value.
  STOKER_PORTABLE void refill() {
    if (count_ >= 32) return;
    if (next_ + 4 <= size_) {
      const uint8_t* bytes = data_ + next_;
      const uint32_t word = uint32_t{bytes[0]} << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
      const bool has_ff = ((~word - 0x01010101) & word & 0x80808080) != 0;
      if (!has_ff) {
        bits_ |= uint64_t{word} << (32 - count_);
        count_ += 32;
        next_ += 4;
        return;
      }
    }
    for (; count_ < 32; count_ += 8) bits_ |= uint64_t{next_byte()} << (56 - count_);
  }

  STOKER_PORTABLE uint32_t peek16() const { return static_cast<uint32_t>(bits_ >> 48); }

  STOKER_PORTABLE void drop(int count) {
    bits_ <<= count;
    count_ -= count;
  }

  // The signed value that the next `size` bits stand for.
  STOKER_PORTABLE int take_value(int size) {
    const auto raw = static_cast<int>(peek16() >> (16 - size));
    drop(size);
    return raw < (1 << size) / 2 ? raw - (1 << size) + 1 : raw;
  }

  STOKER_PORTABLE void pass_restart_marker() {
    next_ = after_ff_run() + 1;
    bits_ = 0;
    count_ = 0;
  }

 private:
  STOKER_PORTABLE uint32_t after_ff_run() const {
    uint32_t at = next_;
    while (at < size_ && data_[at] == 0xff) ++at;
    return at;
  }

  // At a marker, this returns zeros and does not advance.
  STOKER_PORTABLE uint8_t next_byte() {
    if (next_ >= size_) return 0;
    if (data_[next_] != 0xff) return data_[next_++];
    const uint32_t after = after_ff_run();
    if (after < size_ && data_[after] != 0) return 0;
    next_ = after + 1;
    return 0xff;
  }

  const uint8_t* data_;
  uint32_t size_;
  uint32_t next_;
  uint64_t bits_ = 0;  // from the top
  int count_ = 0;
};

// An entry is a code's length times 256, plus its symbol.
struct CodeTable {
  static constexpr int kQuickBits = 10;

  uint16_t quick[1 << kQuickBits];              // 0 where the code is longer
  uint32_t ends[jpeg::kMaxCodeLength + 1];      // of each length's codes, as 16 bits from the top
  int32_t symbol_at[jpeg::kMaxCodeLength + 1];  // add a code of that length to find its symbol
  uint8_t symbols[256];

  STOKER_PORTABLE void measure(const jpeg::HuffmanSpec& spec) {
    int code = 0;
    int earlier = 0;
    for (int length = 1; length <= jpeg::kMaxCodeLength; ++length, code *= 2) {
      symbol_at[length] = earlier - code;
      code += spec.counts[length - 1];
      earlier += spec.counts[length - 1];
      ends[length] = static_cast<uint32_t>(code) << (16 - length);
    }
  }

  STOKER_PORTABLE int search(uint32_t bits, int shortest, int longest) const {
    for (int length = shortest; length <= longest; ++length) {
      if (bits >= ends[length]) continue;
      return length << 8 | symbols[(symbol_at[length] + (bits >> (16 - length))) & 255];
    }
    return 0;
  }

  STOKER_PORTABLE void fill_quick(int index) {
    quick[index] = static_cast<uint16_t>(search(index << (16 - kQuickBits), 1, kQuickBits));
  }

  STOKER_PORTABLE int take_symbol(EntropyReader& reader) const {
    reader.refill();
    int entry = quick[reader.peek16() >> (16 - kQuickBits)];
    if (entry == 0) entry = search(reader.peek16(), kQuickBits + 1, jpeg::kMaxCodeLength);
    reader.drop(entry >> 8);
    return entry & 255;
  }
};

struct ComponentTables {
  CodeTable dc;
  CodeTable ac;
  int16_t quantizer[jpeg::kBlockSize];
};

// Writes one block's dequantised coefficients, but for the zeros, and returns the new predictor.
STOKER_PORTABLE inline int16_t read_block(EntropyReader& reader, const ComponentTables& tables,
                                          const uint8_t* natural, int16_t predictor,
                                          int16_t* block) {
  predictor =
      static_cast<int16_t>(predictor + reader.take_value(tables.dc.take_symbol(reader) & 15));
  block[0] = jpeg::dequantize(predictor, tables.quantizer[0]);
  for (int k = 1; k < jpeg::kBlockSize; ++k) {
    const int symbol = tables.ac.take_symbol(reader);
    if (symbol % 16 == 0 && symbol != 0xf0) break;
    k += symbol / 16;
    if (symbol == 0xf0) continue;
    // As in libjpeg, a run past the end lands on the last coefficient.
    const int place = k < jpeg::kBlockSize ? k : jpeg::kBlockSize - 1;
    const auto value = static_cast<int16_t>(reader.take_value(symbol % 16));
    block[natural[place]] = jpeg::dequantize(value, tables.quantizer[place]);
  }
  return predictor;
}

}  // namespace stoker::device
