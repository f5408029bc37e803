#include "image/codec/jpeg/huffman_tables.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <utility>

namespace stoker::jpeg {
namespace {

constexpr int kMaxLeadSize = 7;  // DecodeEntry::lead_value is one byte

int extend(int bits, int size) {
  return size == 0 || bits >> (size - 1) != 0 ? bits : bits - (1 << size) + 1;
}

bool same_codes(const Component& a, const Component& b) { return a.dc == b.dc && a.ac == b.ac; }

bool have_same_codes(const Header& a, const Header& b) {
  return std::equal(a.components, a.components + a.component_count, b.components,
                    b.components + b.component_count, same_codes);
}

// Entries are built by adding 64-bit integers, whose fields never carry into one another. The bias
// may wrap around, so it is the top field.
static_assert(std::endian::native == std::endian::little && offsetof(DecodeEntry, length) == 0 &&
              offsetof(DecodeEntry, bias) == 6);

constexpr uint64_t in_field(size_t offset, int value) {
  return static_cast<uint64_t>(int64_t{value}) << 8 * offset;
}

constexpr uint64_t kSlowEntry = in_field(offsetof(DecodeEntry, run), DecodeEntry::kSlowPath);

void put(DecodeEntry& entry, uint64_t number) {
  std::memcpy(static_cast<void*>(&entry), &number, sizeof entry);
}

// Single-symbol entries, for each number of bits (`room`) that a leading symbol may leave. The
// table for `room` bits starts at index 2^room. An entry is 0 where the symbol does not fit.
class LastSymbols {
 public:
  explicit LastSymbols(const CanonicalCode& code, int least_room) {
    std::fill(&entries_[1 << least_room], std::end(entries_), 0);
    code.for_each_code(kLookupBits, [&](int bits, int length, int run, int size) {
      const bool ends_block = run == kEndOfBlockRun;
      const uint64_t entry =
          in_field(offsetof(DecodeEntry, length), length + size) +
          in_field(offsetof(DecodeEntry, drop), 64 - length - size) +
          in_field(ends_block ? offsetof(DecodeEntry, end_of_block) : offsetof(DecodeEntry, run),
                   run) +
          in_field(offsetof(DecodeEntry, bias), -(bits << size));
      if (size == 0) return add(entry, bits, length, least_room);
      add(entry, 2 * bits + 1, length + 1, least_room);
      add(entry + in_field(offsetof(DecodeEntry, bias), extend(0, size)), 2 * bits, length + 1,
          least_room);
    });
  }

  const uint64_t* within(int room) const { return &entries_[1 << room]; }

 private:
  // `prefix` is the code and the sign.
  void add(uint64_t entry, int prefix, int prefix_length, int least_room) {
    const int least = std::max(
        {least_room, prefix_length, static_cast<int>(entry & 63) + kLookupBits - kMaxEntryBits});
    for (int room = least; room <= kLookupBits; ++room) {
      const int free_bits = room - prefix_length;
      std::fill_n(&entries_[(1 << room) + (prefix << free_bits)], 1 << free_bits, entry);
    }
  }

  uint64_t entries_[2 * kLookupSize];
};

void write_singles(DecodeEntry* table, const uint64_t* singles, int first, int end) {
  for (int i = first; i < end; ++i) put(table[i], singles[i] != 0 ? singles[i] : kSlowEntry);
}

// `singles` are the single-symbol entries of `code`, and `after` those of the code that follows it.
void write_pairs(DecodeEntry* table, const CanonicalCode& code, const uint64_t* singles,
                 const LastSymbols& after) {
  int written = 0;
  code.for_each_code(kLookupBits - 1, [&](int bits, int length, int run, int size) {
    const int room = kLookupBits - length - size;
    if (run == kEndOfBlockRun || size > kMaxLeadSize || room < 1) return;
    write_singles(table, singles, written, bits << size << room);
    const uint64_t* const last_symbols = after.within(room);
    const uint64_t lead = in_field(offsetof(DecodeEntry, length), length + size) -
                          in_field(offsetof(DecodeEntry, drop), length + size) +
                          in_field(offsetof(DecodeEntry, lead_run), run) +
                          in_field(offsetof(DecodeEntry, run), run + 1);
    for (int value = 0; value < 1 << size; ++value) {
      const int lead_bits = bits << size | value;
      const uint64_t fields =
          lead + in_field(offsetof(DecodeEntry, lead_value), extend(value, size) & 255);
      const uint64_t lead_in_bias = in_field(offsetof(DecodeEntry, bias), lead_bits);
      written = lead_bits << room;
      const uint64_t single = singles[written];
      for (int i = 0; i < 1 << room; ++i) {
        const uint64_t pair = last_symbols[i] + fields - (lead_in_bias << (last_symbols[i] & 63));
        put(table[written++], last_symbols[i] != 0 ? pair : single);
      }
    }
  });
  write_singles(table, singles, written, kLookupSize);
}

}  // namespace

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

HuffmanTables::HuffmanTables() {
  const DecodeEntry careful = std::bit_cast<DecodeEntry>(kSlowEntry);
  std::fill_n(&entries_[size_t{kTableCount} * kLookupSize], kLookupSize, careful);
  first_entry_[kWindowEnd] = kTableCount * kLookupSize;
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
    if (owners_[i] == i) build_entries(i, header.components[i]);
    has_skim_entries_ = false;
  }
  prepared_ = header;
  has_skim_map_ = false;
  map_window();
}

void HuffmanTables::build_entries(int component, const Component& source) {
  CanonicalCode* const codes = &codes_[size_t{kTablesPerComponent} * component];
  const auto table = [&](size_t kind) { return &entries_[(codes - codes_ + kind) * kLookupSize]; };
  codes[kDc].build(source.dc, false);
  codes[kAc].build(source.ac, true);
  codes[kLastAc] = codes[kAc];
  const LastSymbols dc(codes[kDc], kLookupBits);
  const LastSymbols ac(codes[kAc], 1);
  write_pairs(table(kDc), codes[kDc], dc.within(kLookupBits), ac);
  write_pairs(table(kAc), codes[kAc], ac.within(kLookupBits), ac);
  write_singles(table(kLastAc), ac.within(kLookupBits), 0, kLookupSize);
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
  constexpr int kLastPlaces = 2;
  for (int block = 0; block < kWindowBlocks; ++block) {
    const int owner = owners_[prepared_.component_of(block % prepared_.mcu_blocks())];
    const auto first_of = [&](Table table) {
      return static_cast<uint16_t>((kTablesPerComponent * owner + table) * kLookupSize);
    };
    uint16_t* const places = &first_entry_[size_t{kBlockSize} * block];
    std::fill_n(places, kBlockSize, first_of(kAc));
    std::fill(places + kBlockSize - kLastPlaces, places + kBlockSize, first_of(kLastAc));
    places[0] = first_of(kDc);
  }
}

}  // namespace stoker::jpeg
