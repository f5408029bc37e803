// The parts of the protocol buffer encoding that tf.train.Example uses. Errors are of kind decode.
//
// Why not protozero: parsing Examples of 11 and of 39 small features, version 1.7 was as fast as
// this reader with GCC 12, and took 1.5 times as long with Clang 14 (1.2 with inlining forced).
// Long lists of integers and peak memory were about equal. Nor does conda-forge have it, which
// wheels are built from.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/fail.h"
#include "image/codec/bytes.h"

namespace stoker {

enum class WireType : uint8_t { varint = 0, fixed64 = 1, delimited = 2, fixed32 = 5 };

struct WireField {
  uint64_t number = 0;
  WireType type = WireType::varint;
  uint64_t varint = 0;
  FileBytes bytes;  // for every other type

  bool is_message(uint64_t wanted) const { return number == wanted && type == WireType::delimited; }
};

class WireReader {
 public:
  explicit WireReader(FileBytes bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }
  int64_t remaining() const { return std::ssize(rest_); }

  uint64_t varint() { return !at_end() && rest_[0] < 0x80 ? take(1)[0] : long_varint(); }

  FileBytes delimited() { return take(varint()); }

  // False at the end.
  [[gnu::always_inline]] bool next(WireField& field) {
    if (at_end()) return false;
    const uint64_t tag = varint();
    field = {tag >> 3, static_cast<WireType>(tag & 7)};
    if (field.number == 0) refuse("a field has the number 0");
    if (field.type == WireType::varint) {
      field.varint = varint();
    } else if (field.type == WireType::delimited) {
      field.bytes = delimited();
    } else if (field.type == WireType::fixed32 || field.type == WireType::fixed64) {
      field.bytes = take(field.type == WireType::fixed32 ? 4 : 8);
    } else {
      refuse("a field has an unknown type");
    }
    return true;
  }

  [[noreturn, gnu::noinline]] static void refuse(std::string_view cause) {
    fail(ErrorKind::decode, "it is not a valid tf.train.Example: {}.", cause);
  }

 private:
  uint64_t long_varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t byte = take(1)[0];
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    refuse("a number has more than ten bytes");
  }

  FileBytes take(uint64_t count) {
    if (count > rest_.size()) refuse("a field runs past the end of its message");
    const FileBytes taken = rest_.first(count);
    rest_ = rest_.subspan(count);
    return taken;
  }

  FileBytes rest_;
};

inline void append_varint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) out += static_cast<char>(value | 0x80);
  out += static_cast<char>(value);
}

inline void append_delimited(std::string& out, std::string_view content) {
  append_varint(out, content.size());
  out += content;
}

inline void append_little(std::string& out, uint64_t value, int bytes) {
  for (int i = 0; i < bytes; ++i) out += static_cast<char>(value >> (8 * i));
}

inline FileBytes as_file_bytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

}  // namespace stoker
