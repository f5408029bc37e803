#include <array>
#include <optional>

#include "image/cpu/passes.h"
#include "image/cpu/reference.h"
#include "image/cpu/rows.h"
#include "image/kernel/color.h"

namespace stoker {
namespace {

using Tables = std::array<std::array<uint8_t, kLevels>, kMaxChannels>;

template <class Visit>
void for_each_run(const ImageView& image, Visit visit) {
  for_each_run(image, image,
               [&](const uint8_t* in, uint8_t* /*out*/, size_t pixels) { visit(in, pixels); });
}

// Neighbouring values go to separate histograms, so that increments of one bin do not stall.
void equalize_rgb(const ImageView& image, Statistics& statistics) {
  constexpr size_t kHistograms = 12;
  constexpr size_t kSpread = kLevels + 16;  // padded, to use different cache sets
  std::array<std::array<uint32_t, kSpread>, kHistograms> counts{};
  for_each_run(image, [&](const uint8_t* in, size_t pixels) {
    const uint8_t* const end = in + 3 * pixels;
    for (; static_cast<size_t>(end - in) >= kHistograms; in += kHistograms) {
#pragma GCC unroll 12
      for (size_t i = 0; i < kHistograms; ++i) ++counts[i][in[i]];
    }
    for (size_t i = 0; in + i < end; ++i) ++counts[i][in[i]];
  });
  for (size_t i = 3; i < kHistograms; ++i) {
    for (size_t level = 0; level < kLevels; ++level) counts[i % 3][level] += counts[i][level];
  }
  for (size_t c = 0; c < 3; ++c) equalization_table(counts[c].data(), statistics.equalized[c]);
}

void measure_rgb(const ColorKernels& kernels, Statistic statistic, const ImageView& image,
                 Statistics& statistics) {
  std::array<uint8_t, 3> low = {255, 255, 255};
  std::array<uint8_t, 3> high = {};
  std::array<uint64_t, 3> sums = {};
  uint64_t gray_sum = 0;
  if (statistic == Statistic::equalized) equalize_rgb(image, statistics);
  for_each_run(image, [&](const uint8_t* in, size_t pixels) {
    if (statistic == Statistic::range) kernels.widen_range(in, pixels, low.data(), high.data());
    if (statistic == Statistic::mean) kernels.sum_channels(in, pixels, sums.data());
    if (statistic == Statistic::mean_gray) kernels.sum_gray(in, pixels, &gray_sum);
  });
  const auto mean = [&](uint64_t sum) {
    return static_cast<float>(static_cast<double>(sum) / static_cast<double>(image.size.area()));
  };
  statistics.mean_gray = mean(gray_sum);
  for (size_t c = 0; c < 3; ++c) {
    statistics.low.values[c] = low[c];
    statistics.high.values[c] = high[c];
    statistics.mean.values[c] = mean(sums[c]);
  }
}

bool differs_by_channel(const Tone& tone) {
  return tone.curve == Curve::channel_contrast || tone.curve == Curve::autocontrast ||
         tone.curve == Curve::torch_autocontrast || tone.curve == Curve::torch_v2_autocontrast ||
         tone.curve == Curve::equalize;
}

std::optional<BitTable> as_bits(const std::array<uint8_t, kLevels>& table) {
  uint8_t kept = 0;
  for (const uint8_t entry : table) kept |= entry;
  size_t threshold = 0;
  while (threshold < kLevels && table[threshold] == (threshold & kept)) ++threshold;
  if (threshold == kLevels) return BitTable{0, 0, kept};
  for (size_t level = threshold; level < kLevels; ++level) {
    if (table[level] != (~level & kept)) return std::nullopt;
  }
  return BitTable{static_cast<uint8_t>(threshold), 255, kept};
}

void apply_tables(const ColorKernels& kernels, const Tables& tables, size_t table_count,
                  const Pass& pass) {
  const auto channels = static_cast<size_t>(pass.in.channels);
  const std::optional<BitTable> bits = table_count == 1 ? as_bits(tables[0]) : std::nullopt;
  for_each_run(pass.in, pass.out, [&](const uint8_t* in, uint8_t* out, size_t pixels) {
    if (bits) {
      kernels.look_up_bits(*bits, in, out, pixels * channels);
    } else if (table_count == 1) {
      kernels.look_up(tables[0].data(), in, out, pixels * channels);
    } else if (channels == 3) {
      kernels.look_up_rgb(reinterpret_cast<const uint8_t*>(tables.data()), in, out, pixels);
    } else {
      for (size_t i = 0; i < pixels * channels; i += channels) {
        for (size_t c = 0; c < channels; ++c) out[i + c] = tables[c][in[i + c]];
      }
    }
  });
}

const ColorKernels* kernels_for_rgb(const Pass& pass) {
  return is_rgb8(pass.in) && pass.type.white == 255 ? color_kernels() : nullptr;
}

}  // namespace

size_t run_tones(std::span<const Instruction> instructions, const Pass& pass) {
  const ColorKernels* kernels = color_kernels();
  const Tone& first = std::get<Tone>(instructions.front().primitive);
  if (kernels == nullptr) return 0;
  if (pass.in.dtype != DType::uint8) return run_in_floats(first, pass) ? 1 : 0;
  Statistics statistics;
  if (is_rgb8(pass.in) && statistic_for(first) != Statistic::none) {
    measure_rgb(*kernels, statistic_for(first), pass.in, statistics);
  } else {
    measure_reference(statistic_for(first), {pass.type, pass.in.data, pass.in.stride}, statistics);
  }

  // Statistics describe the input image, so only the first of the merged curves may use them.
  size_t count = 1;
  for (; count < instructions.size(); ++count) {
    const auto* tone = std::get_if<Tone>(&instructions[count].primitive);
    if (tone == nullptr || statistic_for(*tone) != Statistic::none) break;
  }
  const int table_count = differs_by_channel(first) ? pass.in.channels : 1;
  Tables tables;
  for (int c = 0; c < table_count; ++c) {
    auto& table = tables[static_cast<size_t>(c)];
    for (size_t level = 0; level < kLevels; ++level) table[level] = static_cast<uint8_t>(level);
    for (const Instruction& instruction : instructions.first(count)) {
      const Tone tone = std::get<Tone>(instruction.primitive);
      if (tone.curve == Curve::invert && pass.type.white == 255) {
        // Working this table out entry by entry would take half as long as applying it.
        for (uint8_t& entry : table) entry = static_cast<uint8_t>(~entry);
        continue;
      }
      for (uint8_t& entry : table) {
        entry = static_cast<uint8_t>(
            rounded(apply_curve(tone, pass.type, &statistics, c, entry), 0, 255));
      }
    }
  }
  apply_tables(*kernels, tables, static_cast<size_t>(table_count), pass);
  return count;
}

bool run_pass(const Lookup& lookup, const Pass& pass) {
  const ColorKernels* kernels = color_kernels();
  if (kernels == nullptr || lookup.dtype != DType::uint8) return false;
  Tables tables;
  const auto* entry = lookup.attachment.as<float>();
  bool differ = false;
  for (int c = 0; c < pass.in.channels; ++c) {
    for (uint8_t& level : tables[c])
      level = static_cast<uint8_t>(clamped(*entry++, 0.0F, 255.0F) + 0.5F);
    differ |= tables[c] != tables[0];
  }
  apply_tables(*kernels, tables, differ ? pass.in.channels : 1, pass);
  return true;
}

bool run_pass(const Saturate& saturate, const Pass& pass) {
  const ColorKernels* kernels = kernels_for_rgb(pass);
  if (kernels == nullptr) return run_in_floats(saturate, pass);
  for_each_run(pass.in, pass.out, [&](const uint8_t* in, uint8_t* out, size_t pixels) {
    kernels->saturate(saturate, in, out, pixels);
  });
  return true;
}

bool run_pass(const Hsv& hsv, const Pass& pass) {
  const ColorKernels* kernels = kernels_for_rgb(pass);
  // turn_hue rounds the hue, and a change of saturation would magnify that error.
  const bool only_turns = hsv.saturation == 1 && hsv.value == 1;
  const bool scales =
      hsv.value != 1 && std::max(hsv.saturation, 1.0F) * hsv.value <= kLargestHsvGain;
  if (kernels == nullptr || !(only_turns || scales)) return run_in_floats(hsv, pass);
  for_each_run(pass.in, pass.out, [&](const uint8_t* in, uint8_t* out, size_t pixels) {
    if (only_turns) return kernels->turn_hue(hsv.turns, in, out, pixels);
    kernels->scale_hsv(hsv, in, out, pixels);
  });
  return true;
}

}  // namespace stoker
