// Reading the numbers and signatures in a file's bytes.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace stoker {

using FileBytes = std::span<const uint8_t>;

constexpr uint16_t big16(const uint8_t* at) { return static_cast<uint16_t>(at[0] << 8 | at[1]); }
constexpr uint32_t big32(const uint8_t* at) { return uint32_t{big16(at)} << 16 | big16(at + 2); }
constexpr uint16_t little16(const uint8_t* at) { return static_cast<uint16_t>(at[1] << 8 | at[0]); }
constexpr uint32_t little32(const uint8_t* at) {
  return uint32_t{little16(at + 2)} << 16 | little16(at);
}

inline std::string_view as_text(FileBytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

inline bool holds_at(FileBytes bytes, size_t offset, std::string_view text) {
  return offset <= bytes.size() && as_text(bytes).substr(offset).starts_with(text);
}

// Returns value number `index` in a row of values of 1, 2, 4 or 8 bits, stored high bit first.
constexpr uint8_t bit_field_at(const uint8_t* row, size_t index, int bits) {
  const size_t first_bit = index * static_cast<size_t>(bits);
  const int shift = 8 - bits - static_cast<int>(first_bit % 8);
  return static_cast<uint8_t>((row[first_bit / 8] >> shift) & ((1 << bits) - 1));
}

}  // namespace stoker
