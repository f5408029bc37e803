#pragma once

#include <cstdint>
#include <span>

#include "base/fail.h"

namespace stoker {

// Reads Thrift's compact protocol, in which Parquet writes its footer and page headers.
class ThriftReader {
 public:
  struct CutShort : Error {
    CutShort() : Error(ErrorKind::decode, "the Parquet metadata is cut short") {}
  };

  explicit ThriftReader(std::span<const uint8_t> bytes) : bytes_(bytes) {}

  int64_t position() const { return static_cast<int64_t>(position_); }

  // Calls `visit(id)` for each field of a struct, and skips those that it does not read.
  void read_struct(const auto& visit) {
    require(kStruct);
    descend();
    for (int64_t id = 0; const uint8_t header = byte();) {
      id = header >> 4 != 0 ? id + (header >> 4) : static_cast<int16_t>(signed_varint());
      visit_or_skip(header & 15, [&] { visit(id); });
    }
    --depth_;
  }

  // Calls `visit(position)` for each item of a list, and skips those that it does not read.
  void read_list(const auto& visit) {
    if (type_ != kSet) require(kList);
    descend();
    const uint8_t header = byte();
    const uint64_t count = header >> 4 == 15 ? varint() : header >> 4;
    for (uint64_t i = 0; i < count; ++i) {
      visit_or_skip(type_of_item(header & 15), [&] { visit(static_cast<int64_t>(i)); });
    }
    --depth_;
  }

  int64_t integer() {
    if (type_ != kInt16 && type_ != kInt32) require(kInt64);
    return signed_varint();
  }

  // A struct's field holds a flag in its type.
  bool flag() const { return type_ == kTrue; }

  uint8_t byte() { return bytes_[advance(1)]; }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint8_t next = byte();
      value |= uint64_t{next & 127U} << shift;
      if (next < 128) return value;
    }
    refuse();
  }

 private:
  enum : uint8_t {
    kTrue = 1,
    kFalse,
    kByte,
    kInt16,
    kInt32,
    kInt64,
    kDouble,
    kBinary,
    kList,
    kSet,
    kMap,
    kStruct,
    kUuid,
  };
  static constexpr int kDeepestNesting = 32;

  [[noreturn]] static void refuse() { fail(ErrorKind::decode, "the Parquet metadata is damaged"); }
  static uint8_t type_of_item(uint8_t type) {
    return type == kTrue || type == kFalse ? uint8_t{kByte} : type;
  }

  void require(uint8_t type) const {
    if (type_ != type) refuse();
  }

  void descend() {
    if (++depth_ > kDeepestNesting) refuse();
  }

  size_t advance(uint64_t count) {
    if (count > bytes_.size() - position_) throw CutShort();
    position_ += count;
    return position_ - count;
  }

  int64_t signed_varint() {
    const uint64_t zigzag = varint();
    return static_cast<int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
  }

  void visit_or_skip(uint8_t type, const auto& visit) {
    type_ = type;
    const size_t start = position_;
    visit();
    if (position_ == start) skip();
  }

  static void ignore(int64_t /*id*/) {}
  void skip();

  std::span<const uint8_t> bytes_;
  size_t position_ = 0;
  uint8_t type_ = kStruct;  // of the value that comes next
  int depth_ = 0;
};

inline void ThriftReader::skip() {
  if (type_ == kStruct) {
    read_struct(&ignore);
  } else if (type_ == kList || type_ == kSet) {
    read_list(&ignore);
  } else if (type_ >= kInt16 && type_ <= kInt64) {
    varint();
  } else if (type_ == kBinary) {
    advance(varint());
  } else if (type_ == kByte || type_ == kDouble || type_ == kUuid) {
    advance(type_ == kByte ? 1 : type_ == kDouble ? 8 : 16);
  } else if (type_ != kTrue && type_ != kFalse) {
    refuse();  // Parquet has no maps.
  }
}

}  // namespace stoker
