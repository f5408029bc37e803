// Huffman decoding for one GPU thread. Even invalid data causes no access out of bounds.
#pragma once

#include "image/codec/jpeg/block_math.h"
#include "image/codec/jpeg/marker.h"

namespace stoker::device {

// Reads entropy data as the file has it, with its stuffed zeros. Past a marker it gives zeros.
class EntropyReader {
 public:
  STOKER_PORTABLE EntropyReader(const uint8_t* data, uint32_t size, uint32_t bit_offset)
      : data_(data), size_(size), next_(bit_offset / 8) {
    refill();
    drop(static_cast<int>(bit_offset % 8));
  }

  // Buffers 32 bits, which is enough for any code and its value, or else all up to a marker.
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
    for (; count_ < 32 && next_ < size_; count_ += 8, ++next_) {
      const uint8_t byte = data_[next_];
      if (byte == jpeg::marker::kPrefix) {
        if (next_marker() != jpeg::marker::kStuffing) return;
        stuffings_ |= uint64_t{1} << (56 - count_);
        ++next_;
      }
      bits_ |= uint64_t{byte} << (56 - count_);
    }
  }

  STOKER_PORTABLE uint32_t peek16() const { return static_cast<uint32_t>(bits_ >> 48); }

  STOKER_PORTABLE void drop(int count) {
    bits_ <<= count;
    stuffings_ <<= count;
    count_ -= count;
  }

  // The signed value that the next `size` bits stand for.
  STOKER_PORTABLE int take_value(int size) {
    const auto raw = static_cast<int>(peek16() >> (16 - size));
    drop(size);
    return raw < (1 << size) / 2 ? raw - (1 << size) + 1 : raw;
  }

  // Where the next bit is, counted as a seek point counts it.
  STOKER_PORTABLE uint32_t bit_offset() const {
#ifdef __CUDA_ARCH__
    const int stuffed = __popcll(stuffings_);
#else
    const int stuffed = __builtin_popcountll(stuffings_);
#endif
    return 8 * (next_ - stuffed) - count_;
  }

  // Whether it has given bits that the data does not have.
  STOKER_PORTABLE bool has_overrun() const { return count_ < 0; }

  // After refill(): whether nothing comes before the next marker but the ones that pad a byte.
  STOKER_PORTABLE bool is_at_padding() const {
    return count_ >= 0 && count_ < 8 && (peek16() | 0xffff >> count_) == 0xffff;
  }

  // These three apply once the reader has reached a marker.
  STOKER_PORTABLE uint32_t marker_offset() const { return next_; }
  STOKER_PORTABLE uint8_t next_marker() const {
    return next_ + 1 < size_ ? data_[next_ + 1] : jpeg::marker::kPrefix;
  }
  STOKER_PORTABLE void pass_marker() {
    next_ += 2;
    bits_ = stuffings_ = 0;
    count_ = 0;
  }

 private:
  const uint8_t* data_;
  uint32_t size_;
  uint32_t next_;
  uint64_t bits_ = 0;       // from the top
  uint64_t stuffings_ = 0;  // marks the last bit of each byte in bits_ that a stuffed zero follows
  int count_ = 0;
};

// An entry is a code's length times 256, plus its symbol. It is 0 for an invalid code.
//
// One look-up finds nearly every code, because a warp waits for any thread that has to search.
// Short codes are found by their first bits. Long ones start with many ones, and are found by their
// last.
struct CodeTable {
  static constexpr int kShortBits = 10;
  static constexpr int kShortEntries = 1 << kShortBits;
  static constexpr int kLongEntries = 512;
  static constexpr int kEntries = kShortEntries + kLongEntries;
  static constexpr uint32_t kFirstLong = 0x10000 - kLongEntries;

  uint16_t entries[kEntries];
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

  STOKER_PORTABLE int search(uint32_t bits) const {
    if (bits >= ends[jpeg::kMaxCodeLength]) return 0;
    int length = 1;
    STOKER_UNROLL
    for (int step = jpeg::kMaxCodeLength / 2; step > 0; step /= 2) {
      if (bits >= ends[length + step - 1]) length += step;
    }
    return length << 8 | symbols[(symbol_at[length] + (bits >> (16 - length))) & 255];
  }

  STOKER_PORTABLE void fill(int index) {
    const bool is_short = index < kShortEntries;
    const int entry =
        search(is_short ? index << (16 - kShortBits) : kFirstLong + index - kShortEntries);
    entries[index] = static_cast<uint16_t>(is_short && entry >> 8 > kShortBits ? 0 : entry);
  }

  STOKER_PORTABLE int look_up(uint32_t bits) const {
    const int entry =
        entries[bits < kFirstLong ? bits >> (16 - kShortBits) : bits - kFirstLong + kShortEntries];
    return entry != 0 ? entry : search(bits);
  }

  STOKER_PORTABLE int take_symbol(EntropyReader& reader) const {
    reader.refill();
    const int entry = look_up(reader.peek16());
    reader.drop(entry >> 8);
    return entry & 255;
  }
};

// A file's tables in shared memory. The threads of a block fill them together, in two phases.
struct ScanTables {
  static constexpr int kPhases = 2;
  static constexpr int kDc = 0;
  static constexpr int kAc = 1;

  CodeTable codes[jpeg::kMaxComponents][2];

  template <int kThreads>
  STOKER_PORTABLE void prepare(int phase, int thread, const jpeg::Header& header) {
    for (int number = 0; number < 2 * header.component_count; ++number) {
      const jpeg::Component& component = header.components[number / 2];
      const jpeg::HuffmanSpec& spec = number % 2 == kDc ? component.dc : component.ac;
      CodeTable& table = codes[number / 2][number % 2];
      if (phase == 0) {
        for (int i = thread; i < 256; i += kThreads) table.symbols[i] = spec.symbols[i];
      } else {
        for (int i = thread; i < CodeTable::kEntries; i += kThreads) table.fill(i);
      }
    }
    if (phase > 0 || thread >= 2 * header.component_count) return;
    const jpeg::Component& own = header.components[thread / 2];
    codes[thread / 2][thread % 2].measure(thread % 2 == kDc ? own.dc : own.ac);
  }
};

// Writes one block's dequantised coefficients, but for the zeros, and returns the new predictor.
STOKER_PORTABLE inline int16_t read_block(EntropyReader& reader, const CodeTable (&codes)[2],
                                          const int16_t* quantizer, const uint8_t* natural,
                                          int16_t predictor, int16_t* block) {
  const int difference = reader.take_value(codes[ScanTables::kDc].take_symbol(reader) & 15);
  predictor = static_cast<int16_t>(predictor + difference);
  block[0] = jpeg::dequantize(predictor, quantizer[0]);
  for (int k = 1; k < jpeg::kBlockSize; ++k) {
    const int symbol = codes[ScanTables::kAc].take_symbol(reader);
    if (symbol % 16 == 0 && symbol != 0xf0) break;
    k += symbol / 16;
    if (symbol == 0xf0) continue;
    // As in libjpeg, a run past the end lands on the last coefficient.
    const int place = k < jpeg::kBlockSize ? k : jpeg::kBlockSize - 1;
    const auto value = static_cast<int16_t>(reader.take_value(symbol % 16));
    block[natural[place]] = jpeg::dequantize(value, quantizer[place]);
  }
  return predictor;
}

}  // namespace stoker::device
