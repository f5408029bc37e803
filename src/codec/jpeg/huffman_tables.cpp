#include "codec/jpeg/huffman_tables.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>

namespace stoker::jpeg {
namespace {

constexpr int kEndOfBlockRun = kBlockSize - 1;
constexpr int kMaxLeadSize = 7;  // Step::lead_value is one byte

int extend(int bits, int size) {
  return size == 0 || bits >> (size - 1) != 0 ? bits : bits - (1 << size) + 1;
}

bool same_codes(const Component& a, const Component& b) { return a.dc == b.dc && a.ac == b.ac; }

// Steps are built as numbers, whose fields never carry into one another. The bias may wrap, so it
// is the top one.
static_assert(std::endian::native == std::endian::little && offsetof(Step, length) == 0 &&
              offsetof(Step, bias) == 6);

constexpr uint64_t in_field(size_t offset, int value) {
  return static_cast<uint64_t>(int64_t{value}) << 8 * offset;
}

void put(Step& step, uint64_t number) {
  std::memcpy(static_cast<void*>(&step), &number, sizeof step);
}

// The steps that decode just one symbol, for each number of bits that a leading symbol may leave:
// those for `room` bits start at entry 2^room. An entry is 0 where the symbol does not fit.
class Endings {
 public:
  explicit Endings(const CanonicalCode& code, int least_room) {
    std::fill(&steps_[1 << least_room], std::end(steps_), 0);
    code.for_each_code(kLookupBits, [&](int bits, int length, int run, int size) {
      const bool ends_block = run == kEndOfBlockRun;
      const uint64_t step =
          in_field(offsetof(Step, length), length + size) +
          in_field(offsetof(Step, drop), 64 - length - size) +
          in_field(ends_block ? offsetof(Step, end_of_block) : offsetof(Step, run), run) +
          in_field(offsetof(Step, bias), -(bits << size));
      if (size == 0) return add(step, bits, length, least_room);
      add(step, 2 * bits + 1, length + 1, least_room);
      add(step + in_field(offsetof(Step, bias), extend(0, size)), 2 * bits, length + 1, least_room);
    });
  }

  const uint64_t* within(int room) const { return &steps_[1 << room]; }

 private:
  // `prefix` is the code and the sign.
  void add(uint64_t step, int prefix, int prefix_length, int least_room) {
    const int least = std::max(
        {least_room, prefix_length, static_cast<int>(step & 63) + kLookupBits - kMaxStepBits});
    for (int room = least; room <= kLookupBits; ++room) {
      const int free_bits = room - prefix_length;
      std::fill_n(&steps_[(1 << room) + (prefix << free_bits)], 1 << free_bits, step);
    }
  }

  uint64_t steps_[2 * kLookupSize];
};

// `alone` are the endings of `code` itself, and `after` those of the code that follows it.
void write_table(Step* table, const CanonicalCode& code, const Endings& alone,
                 const Endings& after) {
  const uint64_t* const singles = alone.within(kLookupBits);
  const auto write_singles = [&](int first, int end) {
    for (int i = first; i < end; ++i) {
      put(table[i], singles[i] != 0 ? singles[i] : std::bit_cast<uint64_t>(Step{}));
    }
  };
  int written = 0;
  code.for_each_code(kLookupBits - 1, [&](int bits, int length, int run, int size) {
    const int room = kLookupBits - length - size;
    if (run == kEndOfBlockRun || size > kMaxLeadSize || room < 1) return;
    write_singles(written, bits << size << room);
    const uint64_t* const endings = after.within(room);
    const uint64_t lead = in_field(offsetof(Step, length), length + size) -
                          in_field(offsetof(Step, drop), length + size) +
                          in_field(offsetof(Step, lead_run), run) +
                          in_field(offsetof(Step, run), run + 1);
    for (int value = 0; value < 1 << size; ++value) {
      const int lead_bits = bits << size | value;
      const uint64_t fields =
          lead + in_field(offsetof(Step, lead_value), extend(value, size) & 255);
      const uint64_t lead_in_bias = in_field(offsetof(Step, bias), lead_bits);
      written = lead_bits << room;
      const uint64_t single = singles[written];
      for (int i = 0; i < 1 << room; ++i) {
        const uint64_t pair = endings[i] + fields - (lead_in_bias << (endings[i] & 63));
        put(table[written++], endings[i] != 0 ? pair : single);
      }
    }
  });
  write_singles(written, kLookupSize);
}

}  // namespace

void CanonicalCode::build(const HuffmanSpec& spec, bool is_ac) {
  int code = 0;
  int count = 0;
  for (int i = 0; i < kMaxCodeLength; ++i, code *= 2) {
    first_meanings_[i] = static_cast<uint8_t>(count - code);
    code += spec.counts[i];
    count += spec.counts[i];
    limits_[i] = static_cast<uint16_t>(code << (kMaxCodeLength - 1 - i));
  }
  for (int i = 0; i < count; ++i) {
    const uint8_t run = spec.symbols[i] >> 4;
    const uint8_t size = spec.symbols[i] & 15;
    const bool ends_block = is_ac && size == 0 && run != 15;
    meanings_[i] = {ends_block ? uint8_t{kEndOfBlockRun} : run, size};
  }
}

bool HuffmanTables::has_codes_of(const Header& header) const {
  return std::ranges::equal(std::span(header.components, header.component_count),
                            std::span(prepared_.components, prepared_.component_count), same_codes);
}

void HuffmanTables::prepare(const Header& header) {
  const bool keeps_steps = has_codes_of(header);
  if (keeps_steps && header.mcu_blocks() == prepared_.mcu_blocks()) return;
  const Component* const components = header.components;
  int owners[kMaxComponents] = {};  // components with equal tables share them, to spare the cache
  for (int i = 0; i < header.component_count; ++i) {
    while (!same_codes(components[owners[i]], components[i])) ++owners[i];
    if (owners[i] == i && !keeps_steps) build_steps(i, components[i]);
  }
  map_window(header, owners);
  prepared_ = header;
}

void HuffmanTables::build_steps(int component, const Component& source) {
  const size_t dc = size_t{2} * component;
  const size_t ac = dc + 1;
  codes_[dc].build(source.dc, false);
  codes_[ac].build(source.ac, true);
  const Endings ac_endings(codes_[ac], 1);
  write_table(&steps_[dc * kLookupSize], codes_[dc], Endings(codes_[dc], kLookupBits), ac_endings);
  write_table(&steps_[ac * kLookupSize], codes_[ac], ac_endings, ac_endings);
}

const HuffmanTables& HuffmanTableCache::tables_for(const Header& header) {
  const size_t other = 1 - favourite_;
  if (sets_[other].has_codes_of(header)) favourite_ = other;
  HuffmanTables& tables = sets_[sets_[favourite_].has_codes_of(header) ? favourite_ : other];
  tables.prepare(header);
  return tables;
}

void HuffmanTables::map_window(const Header& header, const int* owners) {
  for (int block = 0; block < kWindowBlocks; ++block) {
    const int dc = 2 * owners[header.component_of(block % header.mcu_blocks())];
    uint16_t* const places = &first_step_[size_t{kBlockSize} * block];
    std::fill_n(places, kBlockSize, static_cast<uint16_t>((dc + 1) * kLookupSize));
    places[0] = static_cast<uint16_t>(dc * kLookupSize);
  }
  first_step_[kWindowEnd] = kTableCount * kLookupSize;
}

}  // namespace stoker::jpeg
