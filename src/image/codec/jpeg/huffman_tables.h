// Look-up tables that decode a Huffman stream without data-dependent branches.
//
// A stream keeps one counter, its `place`: the coefficient it has reached within a window of
// blocks. The place selects a table (DC or AC, of the right component), and the next bits select an
// entry, which says how far to advance both. Rare cases fall back to CanonicalCode.
#pragma once

#include <cstdint>

#include "image/codec/jpeg/header.h"

namespace stoker::jpeg {

inline constexpr int kLookupBits = 11;
inline constexpr int kLookupSize = 1 << kLookupBits;

inline constexpr int kSkimBits = 12;
inline constexpr int kSkimSize = 1 << kSkimBits;

inline constexpr int kEndOfBlockRun = kBlockSize - 1;

// One refill gives 56 bits.
inline constexpr int kLookupsPerRefill = 3;
inline constexpr int kMaxEntryBits = 56 / kLookupsPerRefill;

// A stream is decoded one window of blocks at a time. Every MCU size divides the window, so a place
// within it identifies the coefficient, the block and the component.
inline constexpr int kWindowBlocks = 48;
inline constexpr uint32_t kWindowEnd = kWindowBlocks * kBlockSize;

// The result of one look-up: a last symbol, preceded by a leading symbol if both fit. The looked-up
// bits include the last symbol's code and sign, but not the rest of its value.
struct alignas(8) DecodeEntry {
  static constexpr uint8_t kSlowPath = kBlockSize;  // a `run` that always leaves the block

  uint8_t length;  // all the bits it consumes
  uint8_t drop;    // 64 - length
  uint8_t lead_run;
  int8_t lead_value;
  uint8_t run;           // coefficients before the last symbol's
  uint8_t end_of_block;  // 63 if the last symbol ends the block
  uint16_t bias;         // turns the consumed bits, as a number, into the last symbol's value
};

// The result of one look-up while skimming, which may cover many symbols. At two bytes, the tables
// stay in the level 1 cache.
struct alignas(2) SkimEntry {
  uint8_t length;   // 0 if the look-up does not cover a symbol
  uint8_t advance;  // in coefficients, plus kBlockSize if the last symbol ends the block
};

// While skimming, a place is kSkimPlaces * (block within the MCU) + coefficient. The upper half of
// each block's places all mean "start of the next block", so ending a block is just an addition.
// The bits from kSkimCountShift up count the finished blocks.
inline constexpr size_t kSkimPlaces = size_t{2} * kBlockSize;
inline constexpr int kSkimCountShift = 16;
inline constexpr size_t kMaxMcuBlocks = 6;

struct SkimMap {
  const SkimEntry* entries[kMaxMcuBlocks * kSkimPlaces];
  uint32_t jumps[kMaxMcuBlocks * kSkimPlaces];  // from an upper-half place to the next block
};

// Decodes any single symbol. It is slower than the look-up tables.
class CanonicalCode {
 public:
  struct Symbol {
    int length = 0;  // of the code and the value together, or 0 if no code matches
    int run = 0;     // 63 at the end of a block
    int value = 0;
  };

  void build(const HuffmanSpec& spec, bool is_ac);

  // The symbol starts at the top of `bits`.
  Symbol decode(uint64_t bits) const {
    const auto top = static_cast<uint16_t>(bits >> 48);
    uint16_t shorter = 0;
    for (const uint16_t limit : limits_) shorter += top >= limit ? 1 : 0;
    if (shorter == kMaxCodeLength) return {};
    const int code_length = shorter + 1;
    const RunSize symbol =
        symbols_[static_cast<uint8_t>((top >> (15 - shorter)) + first_symbols_[shorter])];
    const uint64_t rest = bits << code_length;
    const int magnitude = static_cast<int>(rest >> 1 >> (63 - symbol.size));
    const int negative_offset = (rest >> 63) != 0 ? 0 : (1 << symbol.size) - 1;
    return {code_length + symbol.size, symbol.run, magnitude - negative_offset};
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

 private:
  struct RunSize {
    uint8_t run = 0;
    uint8_t size = 0;  // bits in the value
  };

  // For each code length: the first 16-bit prefix of a longer code, and the offset that turns a
  // code into an index of `symbols_`, modulo 256.
  uint16_t limits_[kMaxCodeLength] = {};
  uint8_t first_symbols_[kMaxCodeLength] = {};
  RunSize symbols_[256];
};

// The tables of one file. They are large, so reuse one object for many files.
class HuffmanTables {
 public:
  HuffmanTables();
  HuffmanTables(const HuffmanTables&) = delete;
  HuffmanTables& operator=(const HuffmanTables&) = delete;

  // Does nothing when the last file had the same tables and sampling, as files from one source do.
  void prepare(const Header& header);
  bool has_codes_of(const Header& header) const;

  // Builds the skimming tables, which only files without an index need.
  void prepare_skimming();

  // At place kWindowEnd, every entry leads to the slow path.
  const DecodeEntry& entry(size_t place, uint64_t bits) const {
    return entries_[first_entry_[place] + (bits >> (64 - kLookupBits))];
  }
  const CanonicalCode& code(size_t place) const {
    return codes_[first_entry_[place] / kLookupSize];
  }

  const SkimMap& skim_map() const { return skim_map_; }
  const CanonicalCode& skim_code(size_t place) const {
    return codes_[(skim_map_.entries[place] - skim_entries_) / kSkimSize];
  }

  // The value of the symbol at the top of `bits`, which starts a block of `component`.
  // It needs prepare_skimming().
  int dc_difference(int component, uint64_t bits) const {
    const DcEntry& entry = dc_entries_[component][bits >> (64 - kDcBits)];
    if (entry.drop == 0) [[unlikely]] {
      return codes_[kTablesPerComponent * owners_[component] + kDc].decode(bits).value;
    }
    return static_cast<int>(bits >> entry.drop) + entry.bias;
  }

 private:
  // Near its end a block may fill up at any symbol, so kLastAc decodes one symbol at a time.
  enum Table : uint8_t { kDc, kAc, kLastAc, kTablesPerComponent };
  static constexpr int kTableCount = kTablesPerComponent * kMaxComponents;

  // Like a DecodeEntry of one symbol, with a table small enough to stay in cache beside the data.
  static constexpr int kDcBits = 8;
  struct DcEntry {
    int32_t drop = 0;  // 0 if the look-up does not cover the code and the sign
    int32_t bias = 0;
  };

  void build_entries(int component, const Component& source);
  void build_dc_entries(int component);
  void map_window();
  void map_skimming();

  // Only the tables that files use are ever written, so the others cost no memory.
  DecodeEntry entries_[(kTableCount + 1) * kLookupSize];
  SkimEntry skim_entries_[kTableCount * kSkimSize];
  DcEntry dc_entries_[kMaxComponents][1 << kDcBits];
  uint16_t first_entry_[kWindowEnd + 1] = {};
  SkimMap skim_map_;
  CanonicalCode codes_[kTableCount];
  int owners_[kMaxComponents] = {};  // components with equal codes share the first one's tables
  bool has_skim_entries_ = false;
  bool has_skim_map_ = false;
  Header prepared_;
};

// Many data sets mix files that use the standard tables with files that each have their own. So of
// the two sets here, the one that was last reused is kept, and the other is rebuilt.
class HuffmanTableCache {
 public:
  // Call it once for each file. The result is valid until the next call.
  HuffmanTables& tables_for(const Header& header);

  // Whether tables for these codes exist, or the previous miss was for the same codes.
  bool has_seen(const Header& header);

 private:
  HuffmanTables sets_[2];
  size_t kept_ = 0;
  Header last_unseen_;
};

}  // namespace stoker::jpeg
