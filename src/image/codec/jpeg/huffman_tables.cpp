#include "image/codec/jpeg/huffman_tables.h"

#include <algorithm>
#include <utility>

namespace stoker::jpeg {
namespace {

bool same_codes(const Component& a, const Component& b) { return a.dc == b.dc && a.ac == b.ac; }

bool have_same_codes(const Header& a, const Header& b) {
  return std::equal(a.components, a.components + a.component_count, b.components,
                    b.components + b.component_count, same_codes);
}

}  // namespace

HuffmanTables::HuffmanTables() {
  std::fill_n(&decode_map_.entries[size_t{kTableCount} * kLookupSize], kLookupSize, DecodeEntry{});
  decode_map_.tables[kWindowEnd] = kTableCount * kLookupSize + DecodeMap::kShift;
}

bool HuffmanTables::has_codes_of(const Header& header) const {
  return have_same_codes(header, prepared_);
}

void HuffmanTables::prepare(const Header& header) {
  const bool keeps_entries = has_codes_of(header);
  if (keeps_entries && header.mcu_blocks() == prepared_.mcu_blocks()) return;
  for (int i = 0; i < header.component_count && !keeps_entries; ++i) {
    owners_[i] = 0;
    while (!same_codes(header.components[owners_[i]], header.components[i])) ++owners_[i];
    has_skim_entries_ = false;
    if (owners_[i] != i) continue;
    const size_t first = size_t{kTablesPerComponent} * i;
    codes_[first + kDc].build(header.components[i].dc, false);
    codes_[first + kAc].build(header.components[i].ac, true);
    codes_[first + kLastAc] = codes_[first + kAc];
    build_decode_entries(codes_[first + kDc], codes_[first + kAc],
                         &decode_map_.entries[first * kLookupSize]);
  }
  prepared_ = header;
  map_window();
}

void HuffmanTables::prepare_skimming(SkimMap& map) {
  map_skimming(map);
  if (std::exchange(has_skim_entries_, true)) return;
  for (int i = 0; i < prepared_.component_count; ++i) {
    build_dc_entries(i);
    if (owners_[i] != i) continue;
    const size_t first = size_t{kTablesPerComponent} * i;
    build_skim_entries(codes_[first + kDc], codes_[first + kAc], &skim_entries_[first * kSkimSize]);
  }
}

void HuffmanTables::build_dc_entries(int component) {
  DcEntry* const entries = dc_entries_[component];
  std::fill_n(entries, 1 << kDcBits, DcEntry{});
  const CanonicalCode& code = codes_[kTablesPerComponent * owners_[component] + kDc];
  code.for_each_code(kDcBits - 1, [&](int bits, int length, int /*run*/, int size) {
    const int half = 1 << (kDcBits - length - 1);  // the first half has the negative values
    const DcEntry positive{64 - length - size, -(bits << size)};
    DcEntry* const first = entries + (bits << (kDcBits - length));
    std::fill_n(first, half, DcEntry{positive.drop, positive.bias - (1 << size) + 1});
    std::fill_n(first + half, half, positive);
  });
}

void HuffmanTables::map_skimming(SkimMap& map) const {
  const size_t blocks = prepared_.mcu_blocks();
  const auto entries_of = [&](size_t block, Table table) {
    const size_t owner = owners_[prepared_.component_of(static_cast<int>(block))];
    return &skim_entries_[(kTablesPerComponent * owner + table) * kSkimSize];
  };
  for (size_t block = 0; block < blocks; ++block) {
    const size_t first = block * kSkimPlaces, end = first + kBlockSize, next = (block + 1) % blocks;
    map.entries[first] = entries_of(block, kDc);
    std::fill_n(&map.entries[first + 1], kBlockSize - 1, entries_of(block, kAc));
    std::fill_n(&map.entries[end - kLongestSkimAdvance], kLongestSkimAdvance,
                entries_of(block, kLastAc));
    std::fill_n(&map.jumps[first], kBlockSize, 0);
    std::fill_n(&map.entries[end], kBlockSize, entries_of(next, kDc));
    for (size_t place = end; place < first + kSkimPlaces; ++place) {
      map.jumps[place] =
          (SkimState{1} << kSkimCountShift) + ((next * kSkimPlaces - place) << kSkimPlaceShift);
    }
  }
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

void HuffmanTables::map_window() {
  for (int block = 0; block < kWindowBlocks; ++block) {
    const int owner = owners_[prepared_.component_of(block % prepared_.mcu_blocks())];
    const auto first_of = [&](Table table) {
      return static_cast<uint16_t>((kTablesPerComponent * owner + table) * kLookupSize +
                                   DecodeMap::kShift);
    };
    uint16_t* const places = &decode_map_.tables[size_t{kBlockSize} * block];
    std::fill_n(places, kBlockSize, first_of(kAc));
    std::fill(places + kBlockSize - DecodeEntry::kLeadPlaces, places + kBlockSize,
              first_of(kLastAc));
    places[0] = first_of(kDc) + kDcSpareBits;
  }
}

}  // namespace stoker::jpeg
