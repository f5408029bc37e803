#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "image/codec/jpeg/header.h"

namespace stoker::jpeg {

inline constexpr int kEndOfBlockRun = kBlockSize - 1;

// Decodes any single symbol. It is slower than the look-up tables, which are built from it.
class CanonicalCode {
 public:
  struct Code {
    int bits = 0;
    int length = 0;  // 0 if no code matches
    int run = 0;
    int size = 0;  // bits in the value
  };

  struct Symbol {
    int length = 0;  // of the code and the value together, or 0 if no code matches
    int run = 0;
    int value = 0;
  };

  // With `is_ac`, the symbols that end a block of a baseline scan get kEndOfBlockRun.
  void build(const HuffmanSpec& spec, bool is_ac);

  // The code starts at the top of `bits`.
  [[gnu::always_inline]] Code find(uint64_t bits) const {
    const auto top = static_cast<uint16_t>(bits >> 48);
    const int shorter = limits_up_to(top);
    if (shorter == kMaxCodeLength) return {};
    const int code = top >> (15 - shorter);
    const RunSize symbol = symbols_[static_cast<uint8_t>(code + first_symbols_[shorter])];
    return {code, shorter + 1, symbol.run, symbol.size};
  }

  [[gnu::always_inline]] Symbol decode(uint64_t bits) const {
    const Code code = find(bits);
    const uint64_t rest = bits << code.length;
    const int magnitude = static_cast<int>(rest >> 1 >> (63 - code.size));
    const int negative_offset = (rest >> 63) != 0 ? 0 : (1 << code.size) - 1;
    return {code.length + code.size, code.run, magnitude - negative_offset};
  }

  // Calls visit(code, code_length, run, size) for each code of up to `longest` bits, in order.
  template <class Visit>
  void for_each_code(int longest, Visit visit) const {
    int code = 0;
    for (int length = 1; length <= longest; ++length, code *= 2) {
      for (; code < limits_[length - 1] >> (kMaxCodeLength - length); ++code) {
        const RunSize symbol = symbols_[static_cast<uint8_t>(code + first_symbols_[length - 1])];
        visit(code, length, symbol.run, symbol.size);
      }
    }
  }

  // The same for the longer codes that start with `ones` ones, which it leaves out of each.
  template <class Visit>
  void for_each_long_code(int ones, Visit visit) const {
    for_each_code(kMaxCodeLength, [&](int code, int length, int run, int size) {
      const int rest = length - ones;
      if (rest > 0 && code >> rest == (1 << ones) - 1) visit(code % (1 << rest), rest, run, size);
    });
  }

 private:
  struct RunSize {
    uint8_t run = 0;
    uint8_t size = 0;
  };

  // Wider vectors would cost the streams, which inline this, a register for aligning the stack.
  [[gnu::always_inline]] int limits_up_to(uint16_t top) const {
    using Words = uint16_t __attribute__((vector_size(16)));
    const auto halves = std::bit_cast<std::array<Words, 2>>(limits_);
    const auto counts =
        std::bit_cast<std::array<uint64_t, 2>>(-(halves[0] <= top) - (halves[1] <= top));
    return static_cast<int>((counts[0] + counts[1]) * 0x0001000100010001 >> 48);
  }

  // For each code length: the first 16-bit prefix of a longer code, and the offset that turns a
  // code into an index of `symbols_`, modulo 256.
  uint16_t limits_[kMaxCodeLength] = {};
  uint8_t first_symbols_[kMaxCodeLength] = {};
  RunSize symbols_[256];
};

}  // namespace stoker::jpeg
