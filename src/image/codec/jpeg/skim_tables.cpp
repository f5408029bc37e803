// Builds the look-up tables for skimming. Values do not matter there, so one entry covers every
// symbol whose code lies within the looked-up bits.
#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <utility>

#include "image/codec/jpeg/huffman_tables.h"

namespace stoker::jpeg {
namespace {

// Entries are built as integers, so that the entry for several symbols is the sum of theirs.
static_assert(std::endian::native == std::endian::little && offsetof(SkimEntry, advance) == 1);
constexpr int kAdvanceShift = 8;

// A full block has no end-of-block symbol, and an entry must not run into the next block. So a
// multi-symbol entry advances at most this far, and a block's last places use single symbols.
constexpr int kLongestAdvance = 8;

uint16_t followed_by(uint16_t first, uint16_t rest) {
  const auto both = static_cast<uint16_t>(first + rest);
  return (both >> kAdvanceShift) % kBlockSize <= kLongestAdvance ? both : first;
}

// Writes the 2^room entries that start with a symbol of `code`. `rests`, if given, holds the tables
// of what can follow, with the table for n remaining bits at index 2^n.
void write_skim_entries(uint16_t* entries, int room, const CanonicalCode& code,
                        const uint16_t* rests) {
  uint16_t* next = entries;
  code.for_each_code(room, [&](int /*bits*/, int length, int run, int size) {
    const int count = 1 << (room - length);
    const int left = room - length - size;
    const bool ends_block = run == kEndOfBlockRun;
    const auto entry = static_cast<uint16_t>(length + size + ((run + 1) << kAdvanceShift));
    if (left < kSkimBits - kMaxEntryBits) {
      std::fill_n(next, count, 0);
    } else if (ends_block || left < 1 || rests == nullptr) {
      std::fill_n(next, count, entry);
    } else {
      const int period = 1 << left;  // every value of the symbol has the same entries
      for (int i = 0; i < period; ++i) next[i] = followed_by(entry, rests[period + i]);
      for (int done = period; done < count; done *= 2) std::copy_n(next, done, next + done);
    }
    next += count;
  });
  std::fill(next, entries + (1 << room), 0);
}

}  // namespace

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

void HuffmanTables::prepare_skimming() {
  if (!std::exchange(has_skim_map_, true)) map_skimming();
  if (std::exchange(has_skim_entries_, true)) return;
  for (int component = 0; component < prepared_.component_count; ++component) {
    build_dc_entries(component);
    if (owners_[component] != component) continue;
    const size_t first = size_t{kTablesPerComponent} * component;
    uint16_t rests[kSkimSize];
    for (int room = 1; room < kSkimBits; ++room) {
      write_skim_entries(&rests[1 << room], room, codes_[first + kAc], rests);
    }
    for (const size_t table : {kDc, kAc, kLastAc}) {
      uint16_t entries[kSkimSize];
      write_skim_entries(entries, kSkimBits, codes_[first + table],
                         table == kLastAc ? nullptr : rests);
      std::memcpy(&skim_entries_[(first + table) * kSkimSize], entries, sizeof entries);
    }
  }
}

void HuffmanTables::map_skimming() {
  const size_t blocks = prepared_.mcu_blocks();
  const auto entries_of = [&](size_t block, Table table) {
    const size_t owner = owners_[prepared_.component_of(static_cast<int>(block))];
    return &skim_entries_[(kTablesPerComponent * owner + table) * kSkimSize];
  };
  for (size_t block = 0; block < blocks; ++block) {
    const size_t first = block * kSkimPlaces, end = first + kBlockSize, next = (block + 1) % blocks;
    skim_map_.entries[first] = entries_of(block, kDc);
    std::fill_n(&skim_map_.entries[first + 1], kBlockSize - 1, entries_of(block, kAc));
    std::fill_n(&skim_map_.entries[end - kLongestAdvance], kLongestAdvance,
                entries_of(block, kLastAc));
    std::fill_n(&skim_map_.jumps[first], kBlockSize, 0);
    std::fill_n(&skim_map_.entries[end], kBlockSize, entries_of(next, kDc));
    for (size_t place = end; place < first + kSkimPlaces; ++place) {
      skim_map_.jumps[place] =
          static_cast<uint32_t>((1 << kSkimCountShift) + next * kSkimPlaces - place);
    }
  }
}

}  // namespace stoker::jpeg
