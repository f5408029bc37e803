#include "codec/jpeg/huffman_tables.h"

#include <algorithm>
#include <array>
#include <bit>

namespace stoker::jpeg {
namespace {

constexpr int kEndOfBlockRun = kBlockSize - 1;
constexpr int kMaxLeadSize = 7;  // Step::lead_value is one byte

int extend(int bits, int size) {
  return size == 0 || bits >> (size - 1) != 0 ? bits : bits - (1 << size) + 1;
}

bool same_codes(const Component& a, const Component& b) { return a.dc == b.dc && a.ac == b.ac; }

// A symbol that can end a step, with one of its signs.
struct Ending {
  int prefix = 0;  // the code and the sign
  int prefix_length = 0;
  Step step;
};

// Those of one code, by rising length of the prefix.
class Endings {
 public:
  explicit Endings(const CanonicalCode& code) {
    code.for_each_code(kLookupBits, [&](int bits, int length, int run, int size) {
      if (length + size > kMaxStepBits) return;
      Step step;
      step.length = static_cast<uint8_t>(length + size);
      step.drop = static_cast<uint8_t>(64 - step.length);
      step.run = static_cast<uint8_t>(run == kEndOfBlockRun ? 0 : run);
      step.end_of_block = run == kEndOfBlockRun ? kEndOfBlockRun : 0;
      step.bias = static_cast<uint16_t>(-(bits << size));
      if (size == 0) return add({bits, length, step});
      if (length == kLookupBits) return;
      add({2 * bits + 1, length + 1, step});
      step.bias += extend(0, size);
      add({2 * bits, length + 1, step});
    });
  }

  // Writes a step for each ending that fits after a leading symbol, which may be empty.
  void write(Step* table, int lead_bits, int lead_length, int lead_run, int lead_value) const {
    const int room = kLookupBits - lead_length;
    Step* const range = table + (lead_bits << room);
    for (int i = 0; i < count_ && endings_[i].prefix_length <= room; ++i) {
      const Ending& ending = endings_[i];
      Step step = ending.step;
      if (step.length + lead_length > kMaxStepBits) continue;
      step.bias -= lead_bits << step.length;
      step.length += lead_length;
      step.drop -= lead_length;
      step.lead_run = static_cast<uint8_t>(lead_run);
      step.lead_value = static_cast<int8_t>(lead_value);
      step.run += lead_length > 0 ? lead_run + 1 : 0;
      const int free_bits = room - ending.prefix_length;
      std::fill_n(range + (ending.prefix << free_bits), 1 << free_bits, step);
    }
  }

  int shortest() const { return count_ > 0 ? endings_[0].prefix_length : kLookupBits; }

 private:
  void add(const Ending& ending) {
    int at = count_++;
    for (; at > 0 && endings_[at - 1].prefix_length > ending.prefix_length; --at) {
      endings_[at] = endings_[at - 1];
    }
    endings_[at] = ending;
  }

  std::array<Ending, 512> endings_;
  int count_ = 0;
};

// `alone` are the endings of `code` itself, and `after` those of the code that follows it.
void write_table(Step* table, const CanonicalCode& code, const Endings& alone,
                 const Endings& after) {
  std::fill_n(table, kLookupSize, Step{});
  alone.write(table, 0, 0, 0, 0);
  const int longest_lead = kLookupBits - after.shortest();
  code.for_each_code(longest_lead, [&](int bits, int length, int run, int size) {
    if (run == kEndOfBlockRun || size > kMaxLeadSize || length + size > longest_lead) return;
    for (int value = 0; value < 1 << size; ++value) {
      after.write(table, bits << size | value, length + size, run, extend(value, size));
    }
  });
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

void HuffmanTables::prepare(const Header& header) {
  const std::span components(header.components, header.component_count);
  if (header.mcu_blocks() == prepared_.mcu_blocks() &&
      std::ranges::equal(components, std::span(prepared_.components, prepared_.component_count),
                         same_codes)) {
    return;
  }
  int owners[kMaxComponents] = {};  // components with equal tables share them, to spare the cache
  for (int i = 0; i < header.component_count; ++i) {
    while (!same_codes(components[owners[i]], components[i])) ++owners[i];
    if (owners[i] == i) build_steps(i, components[i]);
  }
  map_window(header, owners);
  prepared_ = header;
}

void HuffmanTables::build_steps(int component, const Component& source) {
  const size_t dc = size_t{2} * component;
  const size_t ac = dc + 1;
  codes_[dc].build(source.dc, false);
  codes_[ac].build(source.ac, true);
  const Endings ac_endings(codes_[ac]);
  write_table(&steps_[dc * kLookupSize], codes_[dc], Endings(codes_[dc]), ac_endings);
  write_table(&steps_[ac * kLookupSize], codes_[ac], ac_endings, ac_endings);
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
