// Look-up tables that let a Huffman stream advance without a branch that depends on its data.
#pragma once

#include <cstdint>

#include "image/codec/jpeg/header.h"

namespace stoker::jpeg {

inline constexpr int kLookupBits = 11;
inline constexpr int kLookupSize = 1 << kLookupBits;

inline constexpr int kSkimBits = 12;
inline constexpr int kSkimSize = 1 << kSkimBits;

inline constexpr int kEndOfBlockRun = kBlockSize - 1;

// One refill gives 56 bits.
inline constexpr int kStepsPerRefill = 3;
inline constexpr int kMaxStepBits = 56 / kStepsPerRefill;

// A stream is decoded a window of blocks at a time, so that one small counter can tell the
// coefficient, the block and the component. Every size of MCU divides the window.
inline constexpr int kWindowBlocks = 48;
inline constexpr uint32_t kWindowEnd = kWindowBlocks * kBlockSize;

// What one look-up does: it decodes a last symbol, and before that a leading one if there is room.
// The look-up covers the last symbol's code and sign, but not the rest of its value.
struct alignas(8) Step {
  static constexpr uint8_t kCareful = kBlockSize;  // a `run` that leaves any block

  uint8_t length;  // all the bits it consumes
  uint8_t drop;    // 64 - length
  uint8_t lead_run;
  int8_t lead_value;
  uint8_t run;           // coefficients before the last symbol's
  uint8_t end_of_block;  // 63 if the last symbol ends the block
  uint16_t bias;         // turns the consumed bits, as a number, into the last symbol's value
};

// The same for skimming, over any number of symbols. Two bytes keep the tables in the level 1
// cache.
struct alignas(2) SkimStep {
  uint8_t length;   // 0 if the look-up does not cover a symbol
  uint8_t advance;  // in coefficients, plus kBlockSize if the last symbol ends the block
};

// A skimming lane's place is kSkimPlaces times the block within the MCU, plus the coefficient. The
// upper half of a block's places stand for the start of the next block, so a step only has to add.
// The bits from kSkimCountShift up count the blocks that have ended.
inline constexpr size_t kSkimPlaces = size_t{2} * kBlockSize;
inline constexpr int kSkimCountShift = 16;
inline constexpr size_t kMaxMcuBlocks = 6;

struct SkimMap {
  const SkimStep* steps[kMaxMcuBlocks * kSkimPlaces];
  uint32_t leaps[kMaxMcuBlocks * kSkimPlaces];  // from an upper place to the one it stands for
};

// Decodes any one symbol, more slowly.
class CanonicalCode {
 public:
  struct Symbol {
    int length = 0;  // of the code and the value together, or 0 if no code matches
    int run = 0;     // 63 at the end of a block
    int value = 0;
  };

  void build(const HuffmanSpec& spec, bool is_ac);

  // The symbol starts at the top of `bits`.
  Symbol decode(uint64_t bits) const {
    const auto top = static_cast<uint16_t>(bits >> 48);
    uint16_t shorter = 0;
    for (const uint16_t limit : limits_) shorter += top >= limit ? 1 : 0;
    if (shorter == kMaxCodeLength) return {};
    const int code_length = shorter + 1;
    const Meaning meaning =
        meanings_[static_cast<uint8_t>((top >> (15 - shorter)) + first_meanings_[shorter])];
    const uint64_t rest = bits << code_length;
    const int magnitude = static_cast<int>(rest >> 1 >> (63 - meaning.size));
    const int negative_offset = (rest >> 63) != 0 ? 0 : (1 << meaning.size) - 1;
    return {code_length + meaning.size, meaning.run, magnitude - negative_offset};
  }

  // Calls visit(code, code_length, run, size) for each code of up to `longest` bits, in order.
  template <class Visit>
  void for_each_code(int longest, Visit visit) const {
    int code = 0;
    for (int length = 1; length <= longest; ++length, code *= 2) {
      for (; code < limits_[length - 1] >> (kMaxCodeLength - length); ++code) {
        const Meaning meaning = meanings_[static_cast<uint8_t>(code + first_meanings_[length - 1])];
        visit(code, length, meaning.run, meaning.size);
      }
    }
  }

 private:
  struct Meaning {
    uint8_t run = 0;
    uint8_t size = 0;  // bits in the value
  };

  // For each length: the first 16-bit prefix of a longer code, and what turns a code into an index
  // of `meanings_`, modulo 256.
  uint16_t limits_[kMaxCodeLength] = {};
  uint8_t first_meanings_[kMaxCodeLength] = {};
  Meaning meanings_[256];
};

// The tables of one file. They are large, so keep one and prepare it again.
class HuffmanTables {
 public:
  HuffmanTables();
  HuffmanTables(const HuffmanTables&) = delete;
  HuffmanTables& operator=(const HuffmanTables&) = delete;

  // Does nothing when the last file had the same tables and sampling, as files from one source do.
  void prepare(const Header& header);
  bool has_codes_of(const Header& header) const;

  // Adds what skim_map() needs, which a file with an index does without.
  void prepare_skimming();

  // `place` counts coefficients from the start of the window. At kWindowEnd every step is careful.
  const Step& step(size_t place, uint64_t bits) const {
    return steps_[first_step_[place] + (bits >> (64 - kLookupBits))];
  }
  const CanonicalCode& code(size_t place) const { return codes_[first_step_[place] / kLookupSize]; }

  const SkimMap& skim_map() const { return skim_map_; }
  const CanonicalCode& skim_code(size_t place) const {
    return codes_[(skim_map_.steps[place] - skim_steps_) / kSkimSize];
  }

  // The value of the symbol at the top of `bits`, which starts a block of `component`.
  // It needs prepare_skimming().
  int dc_difference(int component, uint64_t bits) const {
    const DcStep& step = dc_steps_[component][bits >> (64 - kDcBits)];
    if (step.drop == 0) [[unlikely]] {
      return codes_[kTablesPerComponent * owners_[component] + kDc].decode(bits).value;
    }
    return static_cast<int>(bits >> step.drop) + step.bias;
  }

 private:
  // Near its end a block may fill up at any symbol, so kLastAc takes them one at a time.
  enum Table : uint8_t { kDc, kAc, kLastAc, kTablesPerComponent };
  static constexpr int kTableCount = kTablesPerComponent * kMaxComponents;

  // Like a Step of one symbol, with a table small enough to stay in cache beside the data.
  static constexpr int kDcBits = 8;
  struct DcStep {
    int32_t drop = 0;  // 0 if the look-up does not cover the code and the sign
    int32_t bias = 0;
  };

  void build_steps(int component, const Component& source);
  void build_dc_steps(int component);
  void map_window();
  void map_skimming();

  // Only the tables that files use are ever written, so the others cost no memory.
  Step steps_[(kTableCount + 1) * kLookupSize];
  SkimStep skim_steps_[kTableCount * kSkimSize];
  DcStep dc_steps_[kMaxComponents][1 << kDcBits];
  uint16_t first_step_[kWindowEnd + 1] = {};
  SkimMap skim_map_;
  CanonicalCode codes_[kTableCount];
  int owners_[kMaxComponents] = {};  // components with equal codes share the first one's tables
  bool has_skim_steps_ = false;
  bool has_skim_map_ = false;
  Header prepared_;
};

// Many data sets mix files that have the standard tables with files that each have their own. Of
// the two sets here, the one that last served a second file is never the one that is rebuilt.
class HuffmanTableCache {
 public:
  // Call it once for a file. The result lasts until the next call.
  HuffmanTables& tables_for(const Header& header);

  // Whether tables for these codes exist, or the last call asked for the same ones in vain.
  bool has_seen(const Header& header);

 private:
  HuffmanTables sets_[2];
  size_t favourite_ = 0;
  Header last_unseen_;
};

}  // namespace stoker::jpeg
