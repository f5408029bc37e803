// The kernels that run a program's instructions. They share the reference back end's definitions.
#pragma once

#include <utility>

#include "image/gpu/frame.h"
#include "image/program/fixed_weights.h"

namespace stoker::device {

// Resizing 8-bit RGB, the usual first instruction, with each tile's weights worked out once.
struct ResampleKernel {
  static constexpr int kThreads = 256;
  static constexpr int kPhases = 2;
  static constexpr int kSide = 32;
  static constexpr int kMostTaps = 33;

  struct Line {
    int first[kSide];
    int count[kSide];
    float weights[kSide][kMostTaps];
  };
  struct Shared {
    Line columns;
    Line rows;
  };

  STOKER_PORTABLE static bool takes(const Instruction& instruction) {
    const auto* resample = std::get_if<Resample>(&instruction.primitive);
    if (resample == nullptr || resample->is_exact() || !is_rgb8(instruction.input)) return false;
    const double scale = std::fmax(1.0, std::fmax(resample->x.scale, resample->y.scale));
    return 2 * radius_of(resample->filter) * scale + 3 <= kMostTaps;
  }

  STOKER_PORTABLE static int tiles(const Frame& frame, int number) {
    const Instruction* instruction = frame.instruction(number);
    return instruction != nullptr && takes(*instruction)
               ? tile_count(instruction->output.size, {kSide, kSide})
               : 0;
  }

  STOKER_PORTABLE static void run(int phase, const Place& place, Shared& shared) {
    const Resample& resample =
        *std::get_if<Resample>(&place.frame.instruction(place.instruction)->primitive);
    if (phase == 1) return resample_tile(resample, place, shared);
    if (place.thread >= 2 * kSide) return;
    const Rect tile = tile_area(place.tile, resample.size, {kSide, kSide});
    const bool is_column = place.thread < kSide;
    const int i = place.thread % kSide;
    if (i >= (is_column ? tile.width : tile.height)) return;
    const Taps taps(resample, is_column ? resample.x : resample.y,
                    (is_column ? tile.x : tile.y) + i);
    Line& line = is_column ? shared.columns : shared.rows;
    line.first[i] = taps.first();
    line.count[i] = taps.count();
    float total = 0;
    for (int tap = 0; tap < taps.count(); ++tap) total += line.weights[i][tap] = taps.weight(tap);
    const int bits = is_column && has_byte_weights(resample) ? kPairWeightBits : kWeightBits;
    WeightRounder rounder(bits);
    const float scale = 1 / total;
    for (int tap = 0; tap < taps.count(); ++tap) {
      float& weight = line.weights[i][tap];
      weight = static_cast<float>(rounder.next(weight * scale)) / static_cast<float>(1 << bits);
    }
  }

 private:
  STOKER_PORTABLE static void resample_tile(const Resample& given, const Place& place,
                                            const Shared& shared) {
    const Resample resample{.size = given.size, .antialias = given.antialias};
    const Pixels input = place.frame.input_of(place.instruction);
    Target target = place.frame.target_of(place.instruction);
    target.dtype = DType::uint8;
    for_own_pixels<kThreads>(place, resample.size, {kSide, kSide}, [&](int x, int y) {
      const int i = x % kSide;
      const int j = y % kSide;
      const auto* row =
          reinterpret_cast<const uint8_t*>(input.data + shared.rows.first[j] * input.stride +
                                           ptrdiff_t{3} * shared.columns.first[i]);
      float sums[3] = {};
      for (int down = 0; down < shared.rows.count[j]; ++down, row += input.stride) {
        float line[3] = {};
        for (int across = 0; across < shared.columns.count[i]; ++across) {
          const float weight = shared.columns.weights[i][across];
          for (int c = 0; c < 3; ++c) line[c] += weight * static_cast<float>(row[3 * across + c]);
        }
        for (int c = 0; c < 3; ++c) {
          sums[c] += shared.rows.weights[j][down] * between_passes(resample, DType::uint8, line[c]);
        }
      }
      for (int c = 0; c < 3; ++c) target.store(y * resample.size.width + x, c, sums[c]);
    });
  }
};

// Any other instruction. With kIsRgb8 the pixel's type is a constant, which keeps it in registers.
template <bool kIsRgb8>
struct InstructionKernel {
  static constexpr int kThreads = 256;
  static constexpr int kPhases = 1;
  static constexpr Size kTile = {32, 64};

  struct Shared {};

  STOKER_PORTABLE static int tiles(const Frame& frame, int number) {
    const Instruction* instruction = frame.instruction(number);
    if (instruction == nullptr || ResampleKernel::takes(*instruction)) return 0;
    const bool stays_rgb8 = is_rgb8(instruction->input) && instruction->output.channels == 3;
    return stays_rgb8 == kIsRgb8 ? tile_count(instruction->output.size, kTile) : 0;
  }

  STOKER_PORTABLE static void run(int /*phase*/, const Place& place, Shared& /*shared*/) {
    run_whichever(place, std::make_index_sequence<std::variant_size_v<Primitive>>());
  }

 private:
  // std::visit may throw, which device code cannot.
  template <size_t... kKinds>
  STOKER_PORTABLE static void run_whichever(const Place& place,
                                            std::index_sequence<kKinds...> /*all*/) {
    const Primitive& primitive = place.frame.instruction(place.instruction)->primitive;
    (run_if_present(std::get_if<kKinds>(&primitive), place), ...);
  }

  template <class Kind>
  STOKER_PORTABLE static void run_if_present(const Kind* primitive, const Place& place) {
    if (primitive == nullptr) return;
    const ImageType output = place.frame.instruction(place.instruction)->output;
    const Target target = place.frame.target_of(place.instruction);
    Pixels input = place.frame.input_of(place.instruction);
    if constexpr (kIsRgb8) {
      input.type.channels = 3;
      input.type.dtype = DType::uint8;
    }
    for_own_pixels<kThreads>(place, output.size, kTile, [&](int x, int y) {
      PerChannel pixel;
      evaluate(*primitive, input, x, y, pixel.values);
      for (int c = 0; c < (kIsRgb8 ? 3 : output.channels); ++c) {
        target.store(y * output.size.width + x, c, pixel[c]);
      }
    });
  }
};

// Measures the statistics that a tone curve needs, with one tile for each channel.
struct StatisticsKernel {
  static constexpr int kThreads = kLevels;
  static constexpr int kPhases = 3;

  struct Shared {
    uint32_t histogram[kLevels];
    double sums[kThreads];
    float lows[kThreads];
    float highs[kThreads];
  };

  STOKER_PORTABLE static int tiles(const Frame& frame, int number) {
    const Statistic statistic = statistic_of(frame.instruction(number));
    if (statistic == Statistic::none) return 0;
    return statistic == Statistic::mean_gray ? 1 : frame.instruction(number)->input.channels;
  }

  STOKER_PORTABLE static void run(int phase, const Place& place, Shared& shared) {
    if (phase == 0) shared.histogram[place.thread] = 0;
    if (phase == 1) tally(place, shared);
    if (phase == 2 && place.thread == 0) conclude(place, shared);
  }

 private:
  STOKER_PORTABLE static Statistic statistic_of(const Instruction* instruction) {
    const Tone* tone =
        instruction != nullptr ? std::get_if<Tone>(&instruction->primitive) : nullptr;
    return tone != nullptr ? statistic_for(*tone) : Statistic::none;
  }

  STOKER_PORTABLE static void count_one(uint32_t& counter) {
#ifdef __CUDA_ARCH__
    atomicAdd(&counter, 1);
#else
    ++counter;
#endif
  }

  STOKER_PORTABLE static void tally(const Place& place, Shared& shared) {
    const Statistic statistic = statistic_of(place.frame.instruction(place.instruction));
    const Pixels input = place.frame.input_of(place.instruction);
    const auto pixels = static_cast<int>(input.type.size.area());
    double sum = 0;
    float low = input.at(0, 0, place.tile);
    float high = low;
    // The rows are dense, so the image can be read as one long row.
    for (int x = place.thread; x < pixels; x += kThreads) {
      const float value =
          statistic == Statistic::mean_gray ? gray_at(input, x, 0) : input.at(x, 0, place.tile);
      sum += value;
      low = std::fmin(low, value);
      high = std::fmax(high, value);
      if (statistic == Statistic::equalized)
        count_one(shared.histogram[level_of(value, input.type)]);
    }
    shared.sums[place.thread] = sum;
    shared.lows[place.thread] = low;
    shared.highs[place.thread] = high;
  }

  STOKER_PORTABLE static void conclude(const Place& place, const Shared& shared) {
    double sum = 0;
    float low = shared.lows[0];
    float high = shared.highs[0];
    for (int i = 0; i < kThreads; ++i) {
      sum += shared.sums[i];
      low = std::fmin(low, shared.lows[i]);
      high = std::fmax(high, shared.highs[i]);
    }
    const Instruction& instruction = *place.frame.instruction(place.instruction);
    const auto mean = static_cast<float>(sum / static_cast<double>(instruction.input.size.area()));
    Statistics& statistics = *place.frame.statistics();
    statistics.low[place.tile] = low;
    statistics.high[place.tile] = high;
    statistics.mean[place.tile] = mean;
    if (statistic_of(&instruction) == Statistic::mean_gray) statistics.mean_gray = mean;
    if (statistic_of(&instruction) == Statistic::equalized) {
      equalization_table(shared.histogram, statistics.equalized[place.tile]);
    }
  }
};

}  // namespace stoker::device
