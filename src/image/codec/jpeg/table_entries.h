// What one look-up in a baseline scan gives, when decoding and when skimming.
#pragma once

#include <cstdint>

#include "image/codec/jpeg/canonical_code.h"

namespace stoker::jpeg {

inline constexpr int kLookupBits = 11;
inline constexpr int kLookupSize = 1 << kLookupBits;

// A DC table is used once a block, so a full-sized one would only push the AC tables out of the
// cache. It starts kDcSpareBits entries into its place; see DecodeMap.
inline constexpr int kDcSpareBits = 2;

inline constexpr int kSkimBits = 12;
inline constexpr int kSkimSize = 1 << kSkimBits;

// One refill gives 56 bits.
inline constexpr int kLookupsPerRefill = 3;
inline constexpr int kMaxEntryBits = 56 / kLookupsPerRefill;

// A full block has no end-of-block symbol, and an entry must not run into the next block. So a
// block's last places use kLastAc, which has one symbol an entry.
enum Table : uint8_t { kDc, kAc, kLastAc, kTablesPerComponent };

// Some leading symbols and a last one. The looked-up bits include the last symbol's code and sign,
// but not the rest of its value.
struct alignas(8) DecodeEntry {
  static constexpr int kLeadPlaces = 4;

  int8_t lead[kLeadPlaces];  // the next coefficients, with zeros after the leading symbols
  uint8_t length;            // all the bits it consumes, or 0 if it does not cover a symbol
  uint8_t run;               // coefficients before the last symbol's; 63 or more ends the block
  uint16_t bias;             // turns the consumed bits, as a number, into the last symbol's value
};

// All that changes while skimming is in one number, so that one addition advances it. From the
// bottom, it has the bits read in this window, the place, and the number of finished blocks.
using SkimState = uint64_t;
inline constexpr int kSkimPlaceShift = 20;
inline constexpr int kSkimCountShift = 52;

// What to add to the state for all the symbols whose codes lie in the looked-up bits, or 0 if there
// is none. The end of a block advances the place by kBlockSize.
using SkimEntry = uint32_t;
inline constexpr int kLongestSkimAdvance = 8;  // of several symbols together

inline constexpr size_t kTableOverreach = 32;  // in bytes

// Each writes one component's three tables, and may write kTableOverreach zeros after them.
void build_decode_entries(const CanonicalCode& dc, const CanonicalCode& ac, DecodeEntry* tables);
void build_skim_entries(const CanonicalCode& dc, const CanonicalCode& ac, SkimEntry* tables);

}  // namespace stoker::jpeg
