// The tables that only find where blocks end. As no value matters, a step takes every symbol whose
// code lies within the look-up.
#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstring>
#include <utility>

#include "image/codec/jpeg/huffman_tables.h"

namespace stoker::jpeg {
namespace {

// Steps are built as numbers, so that the step over several symbols is the sum of theirs.
static_assert(std::endian::native == std::endian::little && offsetof(SkimStep, advance) == 1);
constexpr int kAdvanceShift = 8;

// A block that fills up has no end-of-block symbol, and a step must not run on into the next. So
// several symbols pass no more coefficients than this, and as many last places take them singly.
constexpr int kLongestAdvance = 8;

uint16_t followed_by(uint16_t first, uint16_t rest) {
  const auto both = static_cast<uint16_t>(first + rest);
  return (both >> kAdvanceShift) % kBlockSize <= kLongestAdvance ? both : first;
}

// Writes the 2^room steps that start with a symbol of `code`. `rests`, if given, has the
// steps that can follow for each smaller room, at entry 2^room.
void write_skim_steps(uint16_t* steps, int room, const CanonicalCode& code, const uint16_t* rests) {
  uint16_t* next = steps;
  code.for_each_code(room, [&](int /*bits*/, int length, int run, int size) {
    const int count = 1 << (room - length);
    const int left = room - length - size;
    const bool ends_block = run == kEndOfBlockRun;
    const auto step = static_cast<uint16_t>(length + size + ((run + 1) << kAdvanceShift));
    if (left < kSkimBits - kMaxStepBits) {
      std::fill_n(next, count, 0);
    } else if (ends_block || left < 1 || rests == nullptr) {
      std::fill_n(next, count, step);
    } else {
      const int period = 1 << left;  // every value of the symbol has the same steps
      for (int i = 0; i < period; ++i) next[i] = followed_by(step, rests[period + i]);
      for (int done = period; done < count; done *= 2) std::copy_n(next, done, next + done);
    }
    next += count;
  });
  std::fill(next, steps + (1 << room), 0);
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
  if (!std::exchange(has_skim_map_, true)) map_skimming();
  if (std::exchange(has_skim_steps_, true)) return;
  for (int component = 0; component < prepared_.component_count; ++component) {
    build_dc_steps(component);
    if (owners_[component] != component) continue;
    const size_t first = size_t{kTablesPerComponent} * component;
    uint16_t rests[kSkimSize];
    for (int room = 1; room < kSkimBits; ++room) {
      write_skim_steps(&rests[1 << room], room, codes_[first + kAc], rests);
    }
    for (const size_t table : {kDc, kAc, kLastAc}) {
      uint16_t steps[kSkimSize];
      write_skim_steps(steps, kSkimBits, codes_[first + table], table == kLastAc ? nullptr : rests);
      std::memcpy(&skim_steps_[(first + table) * kSkimSize], steps, sizeof steps);
    }
  }
}

void HuffmanTables::map_skimming() {
  const size_t blocks = prepared_.mcu_blocks();
  const auto steps_of = [&](size_t block, Table table) {
    const size_t owner = owners_[prepared_.component_of(static_cast<int>(block))];
    return &skim_steps_[(kTablesPerComponent * owner + table) * kSkimSize];
  };
  for (size_t block = 0; block < blocks; ++block) {
    const size_t first = block * kSkimPlaces, end = first + kBlockSize, next = (block + 1) % blocks;
    skim_map_.steps[first] = steps_of(block, kDc);
    std::fill_n(&skim_map_.steps[first + 1], kBlockSize - 1, steps_of(block, kAc));
    std::fill_n(&skim_map_.steps[end - kLongestAdvance], kLongestAdvance, steps_of(block, kLastAc));
    std::fill_n(&skim_map_.leaps[first], kBlockSize, 0);
    std::fill_n(&skim_map_.steps[end], kBlockSize, steps_of(next, kDc));
    for (size_t place = end; place < first + kSkimPlaces; ++place) {
      skim_map_.leaps[place] =
          static_cast<uint32_t>((1 << kSkimCountShift) + next * kSkimPlaces - place);
    }
  }
}

}  // namespace stoker::jpeg
