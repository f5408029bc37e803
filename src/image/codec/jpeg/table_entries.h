// What one look-up in a baseline scan gives, when decoding and when skimming.
#pragma once

#include <cstdint>

#include "image/codec/jpeg/canonical_code.h"

namespace stoker::jpeg {

inline constexpr int kLookupBits = 11;
inline constexpr int kLookupSize = 1 << kLookupBits;

// Skimming tables may be smaller than the room that they have.
inline constexpr int kFewestSkimBits = 11;
inline constexpr int kMostSkimBits = 13;
inline constexpr int kSkimSize = 1 << kMostSkimBits;

// One refill gives 56 bits.
inline constexpr int kLookupsPerRefill = 3;
inline constexpr int kMaxEntryBits = 56 / kLookupsPerRefill;

// A full block has no end-of-block symbol, and an entry must not run into the next block. So a
// block's last places use kLastAc, which has one symbol an entry.
enum Table : uint8_t { kDc, kLastAc, kAc, kLongAc, kTablesPerComponent };

// Long codes start with many ones. An entry of kAc may drop this many and advance by no
// coefficient, and the next look-up is then in kLongAc.
inline constexpr int kLongPrefixBits = 6;

// Some leading symbols and a last one. The looked-up bits include the last symbol's code and sign,
// but not the rest of its value.
struct alignas(8) DecodeEntry {
  static constexpr int kLeadPlaces = 3;

  uint16_t bias;             // turns the consumed bits, as a number, into the last symbol's value
  uint8_t advance;           // coefficients up to the last symbol's; 64 or more ends the block
  uint8_t length;            // all the bits it consumes, or 0 if it does not cover a symbol
  int8_t lead[kLeadPlaces];  // the next coefficients, with zeros after the leading symbols
};

// All the symbols whose codes lie in the looked-up bits.
struct SkimEntry {
  uint8_t length;   // or 0 if there is none
  uint8_t advance;  // 64 or more ends the block
};
inline constexpr int kLongestSkimAdvance = 8;  // of several symbols together

// A block's first symbol alone, for the predictors of a seek index.
struct DcEntry {
  uint16_t drop;  // the bits after it, of 32; 0 if the look-up does not cover its code and sign
  uint16_t bias;
};
inline constexpr int kDcBits = 9;

inline constexpr size_t kTableOverreach = 32;  // in bytes

// Each writes one component's tables, and may write kTableOverreach zeros after them.
void build_decode_entries(const CanonicalCode& dc, const CanonicalCode& ac, DecodeEntry* tables);
void build_skim_entries(const CanonicalCode& dc, const CanonicalCode& ac, int bits,
                        SkimEntry* tables);

}  // namespace stoker::jpeg
