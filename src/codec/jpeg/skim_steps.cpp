// The tables that only find where blocks end. As no value matters, a step takes every symbol whose
// code lies within the look-up.
#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>

#include "codec/jpeg/huffman_tables.h"

namespace stoker::jpeg {
namespace {

// Steps are built as numbers, so that the step over several symbols is the sum of theirs. The top
// byte counts coefficients, one more than SkimStep::run. So 0 is the step over no symbol at all,
// and taking the one off turns it into a run that leaves any block.
static_assert(std::endian::native == std::endian::little && offsetof(SkimStep, run) == 1);
constexpr uint16_t kOneCoefficient = 1 << 8;

// Writes the 2^room steps that start with a symbol of `code`, each plus `base`. `rests`, if given,
// has the steps that can follow for each smaller room, at entry 2^room.
void write_skim_steps(uint16_t* steps, int room, uint16_t base, const CanonicalCode& code,
                      const uint16_t* rests) {
  uint16_t* next = steps;
  code.for_each_code(room, [&](int /*bits*/, int length, int run, int size) {
    const int count = 1 << (room - length);
    const int left = room - length - size;
    const bool ends_block = run == kEndOfBlockRun;
    const auto step = static_cast<uint16_t>(base + length + size + kOneCoefficient +
                                            (ends_block ? SkimStep::kEndsBlock : run << 8));
    if (left < kSkimBits - kMaxStepBits) {
      std::fill_n(next, count, base);
    } else if (ends_block || left < 1 || rests == nullptr) {
      std::fill_n(next, count, step);
    } else {
      const int period = 1 << left;  // every value of the symbol has the same steps
      for (int i = 0; i < period; ++i) next[i] = static_cast<uint16_t>(step + rests[period + i]);
      for (int done = period; done < count; done *= 2) std::copy_n(next, done, next + done);
    }
    next += count;
  });
  std::fill(next, steps + (1 << room), base);
}

}  // namespace

void HuffmanTables::build_dc_steps(int component) {
  DcStep* const steps = dc_steps_[component];
  std::fill_n(steps, 1 << kDcBits, DcStep{});
  const CanonicalCode& code = codes_[kTablesPerComponent * owners_[component] + kDc];
  code.for_each_code(kDcBits - 1, [&](int bits, int length, int /*run*/, int size) {
    const int half = 1 << (kDcBits - length - 1);  // the first has the negative values
    const DcStep positive{64 - length - size, -(bits << size)};
    DcStep* const first = steps + (bits << (kDcBits - length));
    std::fill_n(first, half, DcStep{positive.drop, positive.bias - (1 << size) + 1});
    std::fill_n(first + half, half, positive);
  });
}

void HuffmanTables::prepare_skimming() {
  map_window(first_skim_step_, kSkimSize, 6);
  if (can_skim_) return;
  for (int component = 0; component < prepared_.component_count; ++component) {
    build_dc_steps(component);
    if (owners_[component] != component) continue;
    const size_t first = size_t{kTablesPerComponent} * component;
    uint16_t rests[kSkimSize];
    for (int room = 1; room < kSkimBits; ++room) {
      write_skim_steps(&rests[1 << room], room, 0, codes_[first + kAc], rests);
    }
    for (const size_t table : {kDc, kAc, kLastAc}) {
      uint16_t steps[kSkimSize];
      write_skim_steps(steps, kSkimBits, static_cast<uint16_t>(-kOneCoefficient),
                       codes_[first + table], table == kLastAc ? nullptr : rests);
      std::memcpy(&skim_steps_[(first + table) * kSkimSize], steps, sizeof steps);
    }
  }
  can_skim_ = true;
}

}  // namespace stoker::jpeg
