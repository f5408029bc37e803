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
static_assert(std::endian::native == std::endian::little && offsetof(SkimStep, length) == 0 &&
              offsetof(SkimStep, end_of_block) == 1 && offsetof(SkimStep, run) == 3);
constexpr uint32_t kOneCoefficient = 1 << 24;

// Writes the 2^room steps that start with a symbol of `code`, each plus `base`. `rests`, if given,
// has the steps that can follow for each smaller room, at entry 2^room.
void write_skim_steps(uint32_t* steps, int room, uint32_t base, const CanonicalCode& code,
                      const uint32_t* rests) {
  uint32_t* next = steps;
  code.for_each_code(room, [&](int /*bits*/, int length, int run, int size) {
    const int count = 1 << (room - length);
    const int left = room - length - size;
    const bool ends_block = run == kEndOfBlockRun;
    const uint32_t step =
        base + length + size + (ends_block ? (run << 8) + kOneCoefficient : (run + 1) << 24);
    if (left < kSkimBits - kMaxStepBits) {
      std::fill_n(next, count, base);
    } else if (ends_block || left < 1 || rests == nullptr) {
      std::fill_n(next, count, step);
    } else {
      const int period = 1 << left;  // every value of the symbol has the same steps
      for (int i = 0; i < period; ++i) next[i] = step + rests[period + i];
      for (int done = period; done < count; done *= 2) std::copy_n(next, done, next + done);
    }
    next += count;
  });
  std::fill(next, steps + (1 << room), base);
}

}  // namespace

void HuffmanTables::prepare_skimming() {
  map_window(first_skim_step_, kSkimSize, 6);
  if (can_skim_) return;
  for (int component = 0; component < prepared_.component_count; ++component) {
    if (owners_[component] != component) continue;
    const size_t first = size_t{kTablesPerComponent} * component;
    uint32_t rests[kSkimSize];
    for (int room = 1; room < kSkimBits; ++room) {
      write_skim_steps(&rests[1 << room], room, 0, codes_[first + kAc], rests);
    }
    for (const size_t table : {kDc, kAc, kLastAc}) {
      uint32_t steps[kSkimSize];
      write_skim_steps(steps, kSkimBits, -kOneCoefficient, codes_[first + table],
                       table == kLastAc ? nullptr : rests);
      std::memcpy(&skim_steps_[(first + table) * kSkimSize], steps, sizeof steps);
    }
  }
  can_skim_ = true;
}

}  // namespace stoker::jpeg
