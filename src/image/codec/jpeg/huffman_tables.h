// Look-up tables that decode a baseline scan without data-dependent branches.
//
// A stream keeps one counter, its `place`: the coefficient it has reached within a window of
// blocks. The place selects a table (DC or AC, of the right component), and the next bits select an
// entry, which says how far to advance both. Rare cases fall back to CanonicalCode.
#pragma once

#include <cstdint>

#include "image/codec/jpeg/canonical_code.h"
#include "image/codec/jpeg/table_entries.h"

namespace stoker::jpeg {

// A stream is decoded one window of blocks at a time. Every MCU size divides the window, so a place
// within it identifies the coefficient, the block and the component.
inline constexpr int kWindowBlocks = 48;
inline constexpr uint32_t kWindowEnd = kWindowBlocks * kBlockSize;

inline constexpr int kTableCount = kTablesPerComponent * kMaxComponents;

struct DecodeMap {
  static constexpr int kShift = 64 - kLookupBits;

  // Only the tables that files use are ever written, so the others cost no memory. The last one is
  // that of place kWindowEnd, and leads to the slow path.
  alignas(64) DecodeEntry entries[(kTableCount + 1) * kLookupSize];

  // Each place's first entry, plus kShift. The low six bits of that are the shift for a look-up in
  // its table, which saves a load and a register.
  uint16_t tables[kWindowEnd + 1];

  const DecodeEntry& entry(size_t place, uint64_t bits) const {
    return entries[tables[place] - kShift + (bits >> (tables[place] & 63))];
  }
};

// While skimming, a place is kSkimPlaces * (block within the MCU) + coefficient. The upper half of
// each block's places all mean "start of the next block", so ending a block is just an addition.
inline constexpr size_t kSkimPlaces = size_t{2} * kBlockSize;

struct SkimMap {
  const SkimEntry* entries[kMaxMcuBlocks * kSkimPlaces];
  SkimState jumps[kMaxMcuBlocks * kSkimPlaces];  // from an upper-half place to the next block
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

  // Builds the skimming tables, which only files without an index need, and points `map` at them.
  void prepare_skimming(SkimMap& map);

  const DecodeMap& decode_map() const { return decode_map_; }
  const CanonicalCode& code(size_t place) const {
    return codes_[decode_map_.tables[place] / kLookupSize];
  }

  const CanonicalCode& skim_code(const SkimEntry* entries) const {
    return codes_[(entries - skim_entries_) / kSkimSize];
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
  // Like a DecodeEntry of one symbol, with a table small enough to stay in cache beside the data.
  static constexpr int kDcBits = 9;
  struct DcEntry {
    int32_t drop = 0;  // 0 if the look-up does not cover the code and the sign
    int32_t bias = 0;
  };

  void build_dc_entries(int component);
  void map_window();
  void map_skimming(SkimMap& map) const;

  DecodeMap decode_map_;
  alignas(64) SkimEntry skim_entries_[kTableCount * kSkimSize + kTableOverreach];
  DcEntry dc_entries_[kMaxComponents][1 << kDcBits];
  CanonicalCode codes_[kTableCount];
  int owners_[kMaxComponents] = {};  // components with equal codes share the first one's tables
  bool has_skim_entries_ = false;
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
