#include "image/codec/jpeg/canonical_code.h"

namespace stoker::jpeg {

void CanonicalCode::build(const HuffmanSpec& spec, bool is_ac) {
  int code = 0;
  int count = 0;
  for (int i = 0; i < kMaxCodeLength; ++i, code *= 2) {
    first_symbols_[i] = static_cast<uint8_t>(count - code);
    code += spec.counts[i];
    count += spec.counts[i];
    limits_[i] = static_cast<uint16_t>(code << (kMaxCodeLength - 1 - i));
  }
  for (int i = 0; i < count; ++i) {
    const uint8_t run = spec.symbols[i] >> 4;
    const uint8_t size = spec.symbols[i] & 15;
    const bool ends_block = is_ac && size == 0 && run != 15;
    symbols_[i] = {ends_block ? uint8_t{kEndOfBlockRun} : run, size};
  }
}

}  // namespace stoker::jpeg
