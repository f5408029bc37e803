// JPEG decoding alone, from memory, beside libjpeg-turbo's cropped decoding of the same crops.
//
//   jpeg_decoding FOLDER [--crop train|eval|whole] [--rounds N] [--files N] [--avx2]
//
// The contenders take turns every few files, so that a busy machine slows all of them alike.
#include <fmt/core.h>
#include <hwy/targets.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "base/random.h"
#include "base/system/system.h"
#include "image/codec/formats.h"
#include "image/codec/seek_index_store.h"
#include "storage/file.h"

namespace stoker {
namespace {

constexpr int kTarget = 224;
constexpr size_t kBytesPerTurn = size_t{4} << 20;

struct Options {
  std::string folder;
  std::string crop = "train";
  int rounds = 5;
  size_t files = 1024;
};

class DiscardingSink final : public RowSink {
  void accept(const ImageView&, int) override {}
};

class CopyingSink final : public RowSink {
 public:
  std::vector<std::byte> bytes;

 private:
  void accept(const ImageView& strip, int first_row) override {
    bytes.resize(first_row * strip.row_bytes());
    for (int y = 0; y < strip.size.height; ++y) {
      bytes.insert(bytes.end(), strip.row(y), strip.row(y) + strip.row_bytes());
    }
  }
};

// The area and the aspect ratios of the usual random resized crop.
Rect random_crop(Size image, Rng& rng) {
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = static_cast<double>(image.area()) * rng.uniform(0.08, 1);
    const double ratio = std::exp(rng.uniform(std::log(0.75), std::log(4.0 / 3)));
    const int width = static_cast<int>(std::lround(std::sqrt(area * ratio)));
    const int height = static_cast<int>(std::lround(std::sqrt(area / ratio)));
    if (width > 0 && height > 0 && width <= image.width && height <= image.height) {
      return {rng.integer(0, image.width - width), rng.integer(0, image.height - height), width,
              height};
    }
  }
  return Rect::whole(image);
}

// A crop is decoded at the smallest scale that keeps twice the target, as a pipeline does it.
DecodeRequest choose_request(const std::string& kind, Size image, Rng& rng) {
  if (kind == "whole") return {Rect::whole(image)};
  const int side = std::max(1, std::min(image.width, image.height) * kTarget / 256);
  const Rect crop = kind == "eval"
                        ? Rect{(image.width - side) / 2, (image.height - side) / 2, side, side}
                        : random_crop(image, rng);
  int by = 1;
  while (by < 8 && std::min(crop.width, crop.height) / (2 * by) >= 2 * kTarget) by *= 2;
  return {{crop.x / by, crop.y / by, crop.width / by, crop.height / by}, by};
}

std::vector<Tensor> read_jpegs(const Options& options) {
  std::vector<std::string> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(options.folder)) {
    const std::string suffix = entry.path().extension().string();
    if (suffix == ".jpg" || suffix == ".jpeg" || suffix == ".JPEG") paths.push_back(entry.path());
  }
  std::ranges::sort(paths);
  paths.resize(std::min(paths.size(), options.files));
  std::vector<Tensor> files;
  for (const std::string& path : paths) files.push_back(read_whole_file(path));
  return files;
}

using Contender = std::function<void(DecodeJob&)>;
constexpr std::array kNames = {"libjpeg-turbo", "stoker, first epoch", "stoker, later epochs"};
using Microseconds = std::array<double, kNames.size()>;

std::vector<DecodeJob> make_jobs(const std::vector<Tensor>& files, const std::string& crop,
                                 int round, RowSink& sink) {
  std::vector<DecodeJob> jobs;
  for (const Tensor& file : files) {
    const FileBytes bytes = file.bytes();
    const ImageInfo info = probe(bytes);
    Rng rng(make_key(round, jobs.size()));
    jobs.push_back({bytes, info, choose_request(crop, info.size, rng), &sink});
  }
  return jobs;
}

Microseconds run_round(std::span<DecodeJob> jobs, const std::array<Contender, 3>& contenders) {
  Microseconds each = {};
  for (size_t first = 0, end = 0; first < jobs.size(); first = end) {
    for (size_t bytes = 0; end < jobs.size() && bytes < kBytesPerTurn; ++end) {
      bytes += jobs[end].file.size();
    }
    for (size_t i = 0; i < contenders.size(); ++i) {
      const int64_t start = thread_cpu_nanoseconds();
      for (DecodeJob& job : jobs.subspan(first, end - first)) contenders[i](job);
      each[i] += static_cast<double>(thread_cpu_nanoseconds() - start) / 1e3 /
                 static_cast<double>(jobs.size());
    }
  }
  return each;
}

size_t count_differences(std::span<const DecodeJob> jobs, const Contender& a, const Contender& b) {
  return std::ranges::count_if(jobs, [&](DecodeJob job) {
    CopyingSink first, second;
    job.sink = &first;
    a(job);
    job.sink = &second;
    b(job);
    return first.bytes != second.bytes;
  });
}

void report(const std::vector<Microseconds>& rounds) {
  for (size_t i = 0; i < kNames.size(); ++i) {
    std::vector<double> times, ratios;
    for (const Microseconds& round : rounds) {
      times.push_back(round[i]);
      ratios.push_back(round[0] / round[i]);
    }
    std::ranges::sort(times);
    std::ranges::sort(ratios);
    fmt::print("{:<22}{:>9.0f} us an image{:>7.2f}x ({:.2f} to {:.2f})\n", kNames[i],
               times[times.size() / 2], ratios[ratios.size() / 2], ratios.front(), ratios.back());
  }
}

int run(const Options& options) {
  const std::vector<Tensor> files = read_jpegs(options);
  if (files.empty()) throw std::runtime_error(options.folder + " holds no JPEG files");
  double file_bytes = 0;
  for (const Tensor& file : files) file_bytes += static_cast<double>(file.size_in_bytes());

  DiscardingSink sink;
  CodecScratch scratch;
  const Contender libjpeg = [&](DecodeJob& job) { decode_file(job, scratch); };
  std::vector<Microseconds> rounds;
  for (int round = 0; round < options.rounds; ++round) {
    SeekIndexStore store("", "");
    Decoder decoder(&store);
    const Contender ours = [&](DecodeJob& job) { decoder.decode(job); };
    std::vector<DecodeJob> jobs = make_jobs(files, options.crop, round, sink);
    rounds.push_back(run_round(jobs, {libjpeg, ours, ours}));
    if (round > 0) continue;
    const SeekIndexStore::Counters counters = store.counters();
    const size_t differences = count_differences(jobs, libjpeg, ours);
    fmt::print(
        "{} files, {} crops, {}: {} indexed, in memory of {:.2f}% of their size; {} differ\n",
        files.size(), options.crop, hwy::TargetName(hwy::SupportedAndGeneratedTargets().front()),
        counters.entries, 100 * static_cast<double>(counters.memory_bytes) / file_bytes,
        differences);
    if (differences > 0) return 1;
  }
  report(rounds);
  return 0;
}

Options parse_options(const std::vector<std::string>& words) {
  Options options;
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--avx2") {
      hwy::DisableTargets(HWY_AVX2 - 1);
    } else if (words[i] == "--crop") {
      options.crop = words.at(++i);
    } else if (words[i] == "--rounds") {
      options.rounds = std::stoi(words.at(++i));
    } else if (words[i] == "--files") {
      options.files = std::stoul(words.at(++i));
    } else {
      options.folder = words[i];
    }
  }
  if (options.folder.empty() || options.rounds < 1 ||
      (options.crop != "train" && options.crop != "eval" && options.crop != "whole")) {
    throw std::runtime_error(
        "expected FOLDER [--crop train|eval|whole] [--rounds N] [--files N] [--avx2]");
  }
  return options;
}

}  // namespace
}  // namespace stoker

int main(int argc, char** argv) {
  try {
    return stoker::run(stoker::parse_options({argv + 1, argv + argc}));
  } catch (const std::exception& error) {
    fmt::print(stderr, "jpeg_decoding: {}\n", error.what());
    return 2;
  }
}
