#include "image/codec/jpeg/huffman_tables.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

namespace stoker::jpeg {
namespace {

bool same_codes(const Component& a, const Component& b) {
  return std::memcmp(&a.dc, &b.dc, sizeof a.dc) == 0 && std::memcmp(&a.ac, &b.ac, sizeof a.ac) == 0;
}

bool have_same_codes(const Header& a, const Header& b) {
  return std::equal(a.components, a.components + a.component_count, b.components,
                    b.components + b.component_count, same_codes);
}

}  // namespace

bool HuffmanTables::has_codes_of(const Header& header) const {
  return have_same_codes(header, prepared_);
}

void HuffmanTables::prepare(const Header& header) {
  const bool keeps_entries = has_codes_of(header);
  if (keeps_entries && header.mcu_blocks() == prepared_.mcu_blocks()) return;
  for (int i = 0; i < header.component_count && !keeps_entries; ++i) {
    owners_[i] = 0;
    while (!same_codes(header.components[owners_[i]], header.components[i])) ++owners_[i];
    skim_bits_ = 0;
    if (owners_[i] != i) continue;
    const size_t first = first_table_of(i);
    codes_[first + kDc].build(header.components[i].dc, false);
    codes_[first + kAc].build(header.components[i].ac, true);
    codes_[first + kLastAc] = codes_[first + kAc];
    build_decode_entries(codes_[first + kDc], codes_[first + kAc],
                         &decode_entries_[first * kLookupSize]);
  }
  prepared_ = header;
  map_blocks();
}

void HuffmanTables::prepare_skimming(size_t data_bytes) {
  if (skim_bits_ == kMostSkimBits) return;
  // Large tables are worth building only for much data, or for codes that a second file has too.
  const int worthwhile = static_cast<int>(std::bit_width(data_bytes / 16));
  skim_bits_ =
      skim_bits_ > 0 ? kMostSkimBits : std::clamp(worthwhile, kFewestSkimBits, kMostSkimBits);
  for (int i = 0; i < prepared_.component_count; ++i) {
    build_dc_entries(i);
    if (owners_[i] != i) continue;
    const size_t first = first_table_of(i);
    build_skim_entries(codes_[first + kDc], codes_[first + kAc], skim_bits_,
                       &skim_entries_[first * kSkimSize]);
  }
}

void HuffmanTables::build_dc_entries(int component) {
  DcEntry* const entries = &dc_entries_[component << kDcBits];
  std::fill_n(entries, 1 << kDcBits, DcEntry{});
  const CanonicalCode& code = codes_[first_table_of(owners_[component]) + kDc];
  code.for_each_code(kDcBits - 1, [&](int bits, int length, int /*run*/, int size) {
    const int half = 1 << (kDcBits - length - 1);  // the first half has the negative values
    const auto drop = static_cast<uint16_t>(32 - length - size);
    const int bias = -(bits << size);
    DcEntry* const first = entries + (bits << (kDcBits - length));
    std::fill_n(first, half, DcEntry{drop, static_cast<uint16_t>(bias - (1 << size) + 1)});
    std::fill_n(first + half, half, DcEntry{drop, static_cast<uint16_t>(bias)});
  });
}

HuffmanTables& HuffmanTableCache::tables_for(const Header& header) {
  const size_t other = 1 - kept_;
  if (sets_[other].has_codes_of(header)) kept_ = other;
  HuffmanTables& tables = sets_[sets_[kept_].has_codes_of(header) ? kept_ : other];
  tables.prepare(header);
  return tables;
}

bool HuffmanTableCache::has_seen(const Header& header) {
  return sets_[0].has_codes_of(header) || sets_[1].has_codes_of(header) ||
         have_same_codes(header, std::exchange(last_unseen_, header));
}

void HuffmanTables::map_blocks() {
  const int count = prepared_.mcu_blocks();
  for (int block = 0; block <= count; ++block) {
    const size_t first = first_table_of(owners_[prepared_.component_of(block % count)]);
    const size_t plain = BlockMap::kFirst + block, prefixed = plain + kLongPrefixBits;
    blocks_.wrapped[plain] = blocks_.wrapped[prefixed] =
        static_cast<uint8_t>(BlockMap::kFirst + block % count);
    if (block == count) break;
    blocks_.ac_tables[plain] = static_cast<uint8_t>(first + kAc);
    blocks_.ac_tables[prefixed] = static_cast<uint8_t>(first + kLongAc);
  }
}

}  // namespace stoker::jpeg
