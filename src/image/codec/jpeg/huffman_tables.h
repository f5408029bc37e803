// Look-up tables that decode a baseline scan without data-dependent branches.
//
// A stream's block and coefficient select a table (DC or AC, of the right component), and its next
// bits select an entry, which says how far to advance. Rare cases fall back to CanonicalCode.
#pragma once

#include <algorithm>
#include <cstdint>

#include "image/codec/jpeg/canonical_code.h"
#include "image/codec/jpeg/table_entries.h"

namespace stoker::jpeg {

inline constexpr int kTableCount = 1 + kTablesPerComponent * kMaxComponents;

// Table 0 has only its first entry, which is empty. It holds the streams that have finished.
constexpr size_t first_table_of(int component) {
  return 1 + size_t{kTablesPerComponent} * component;
}

// What streams need to know of the blocks of an MCU, as bytes for a vector to shuffle. The blocks
// count from 1, so that the upper bytes of a stream's lane stay zero. A stream that has taken the
// start of a long code has kLongPrefixBits added to its block.
struct BlockMap {
  static constexpr uint32_t kFirst = 1;
  static_assert(kLongPrefixBits >= kMaxMcuBlocks && kFirst + kMaxMcuBlocks + kLongPrefixBits < 16);

  alignas(16) uint8_t ac_tables[16] = {};
  uint8_t wrapped[16] = {};  // drops the prefix, and turns the block after the last into the first
};

// The tables of one file. They are large, so reuse one object for many files.
class HuffmanTables {
 public:
  HuffmanTables() {
    decode_entries_[0] = {};
    skim_entries_[0] = {};
  }
  HuffmanTables(const HuffmanTables&) = delete;
  HuffmanTables& operator=(const HuffmanTables&) = delete;

  // Does nothing when the last file had the same tables and sampling, as files from one source do.
  void prepare(const Header& header);
  bool has_codes_of(const Header& header) const;

  // Builds the skimming tables, which only files without an index need.
  void prepare_skimming(size_t data_bytes);
  int skim_bits() const { return skim_bits_; }

  const BlockMap& blocks() const { return blocks_; }

  // The table for a coefficient of a block, if entries advance by up to `reach` before their last
  // symbol.
  size_t table_at(size_t block, size_t coefficient, size_t reach) const {
    const Table table = coefficient == 0 ? kDc : coefficient + reach >= kBlockSize ? kLastAc : kAc;
    return blocks_.ac_tables[block] - kAc + table;
  }

  const CanonicalCode& code(size_t table) const { return codes_[table]; }

  // Moves a stream on by some coefficients, and returns whether that ends a block. Like libjpeg, it
  // cuts an overlong run off at the block's end. The end-of-block symbol is such a run.
  bool advance(uint32_t& last, uint32_t& block, uint32_t coefficients) const {
    const uint32_t block_end = (last + 1) | (kBlockSize - 1);
    last = std::min(last + coefficients, block_end);
    block = blocks_.wrapped[block + (last == block_end ? 1 : 0)];
    return last == block_end;
  }

  // All the tables, one after another.
  const DecodeEntry* decode_entries() const { return decode_entries_; }
  const SkimEntry* skim_entries() const { return skim_entries_; }
  const DcEntry* dc_entries() const { return dc_entries_; }  // a table for each component

 private:
  void build_dc_entries(int component);
  void map_blocks();

  // Only the tables that files use are ever written, so the others cost no memory.
  alignas(64) DecodeEntry decode_entries_[kTableCount * kLookupSize + kTableOverreach];
  BlockMap blocks_;
  alignas(64) SkimEntry skim_entries_[kTableCount * kSkimSize + kTableOverreach];
  DcEntry dc_entries_[(kMaxComponents << kDcBits) + 1] = {};
  CanonicalCode codes_[kTableCount];
  int owners_[kMaxComponents] = {};  // components with equal codes share the first one's tables
  int skim_bits_ = 0;                // or 0 while there are no skimming tables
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
