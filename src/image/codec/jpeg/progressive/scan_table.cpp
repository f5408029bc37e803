#include "image/codec/jpeg/progressive/scan_table.h"

#include <algorithm>

namespace stoker::jpeg {

void ScanTable::build(const Scan& scan, const HuffmanSpec& spec) {
  is_dc_ = scan.first == 0;
  refines_ = scan.refines;
  // A coefficient that overflowed could become zero, which would change how later scans are read.
  largest_size_ = refines_ ? 1 : 14 - scan.low_bit;
  code_.build(spec, false);
  Entry* next = entries_;
  code_.for_each_code(kBits - 1, [&](int bits, int length, int run, int size) {
    for (const bool is_positive : {false, true}) {
      next = std::fill_n(next, 1 << (kBits - 1 - length),
                         describe({bits, length, run, size}, is_positive));
    }
  });
  std::fill(next, std::end(entries_), Entry{});
}

ScanTable::Entry ScanTable::search(uint64_t bits) const {
  const CanonicalCode::Code code = code_.find(bits);
  return code.length == 0 ? Entry{} : describe(code, bits << code.length >> 63 != 0);
}

ScanTable::Entry ScanTable::describe(CanonicalCode::Code code, bool is_positive) const {
  const auto entry = [&](int run, int size, int offset) {
    return Entry{static_cast<uint8_t>(code.length + size), static_cast<uint8_t>(run),
                 static_cast<uint16_t>(offset - (code.bits << size))};
  };
  if (code.size > largest_size_) return {};
  if (code.size > 0 || is_dc_) {
    return entry(code.run, code.size, is_positive ? 0 : 1 - (1 << code.size));
  }
  if (code.run == 15) return entry(refines_ ? 15 : Entry::kSixteenZeros, 0, 0);
  return entry(Entry::kEndOfBand, code.run, 1 << code.run);
}

}  // namespace stoker::jpeg
