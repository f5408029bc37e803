#pragma once

#include <cstdint>

#include "image/codec/jpeg/canonical_code.h"

namespace stoker::jpeg {

// The look-up table for one component in one scan of a progressive file.
class ScanTable {
 public:
  // What one symbol and the bits after it mean. Those bits, as a number, plus the bias are a
  // coefficient, a DC difference or the number of blocks that end here.
  struct alignas(4) Entry {
    // These runs leave any band, so the loops over a block catch them with its end.
    static constexpr uint8_t kEndOfBand = kBlockSize;
    static constexpr uint8_t kSixteenZeros = kBlockSize + 1;  // in a first scan
    static constexpr uint8_t kUnknown = kBlockSize + 2;       // a long code or an invalid one

    uint8_t length = 0;
    uint8_t run = kUnknown;
    uint16_t bias = 0;

    // The symbol starts at the top of `bits`.
    uint16_t value(uint64_t bits) const {
      return static_cast<uint16_t>((bits >> (-length & 63)) + bias);
    }
  };

  void build(const Scan& scan, const HuffmanSpec& spec);

  const Entry& entry(uint64_t bits) const { return entries_[bits >> (64 - kBits)]; }

  // Knows the long codes too, so kUnknown means an invalid one.
  Entry search(uint64_t bits) const;

 private:
  static constexpr int kBits = 10;

  Entry describe(CanonicalCode::Code code, bool is_positive) const;

  Entry entries_[1 << kBits];
  CanonicalCode code_;
  bool is_dc_ = false;
  bool refines_ = false;
  int largest_size_ = 0;
};

}  // namespace stoker::jpeg
