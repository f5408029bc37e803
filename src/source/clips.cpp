// Videos that are saved as folders of frames.
#include <algorithm>

#include "base/elements.h"
#include "base/fail.h"
#include "base/lists.h"
#include "base/random.h"
#include "base/system/thread_context.h"
#include "base/text.h"
#include "source/class_folders.h"
#include "source/source.h"
#include "storage/file_tree.h"

namespace stoker {
namespace {

enum class ClipSampling : uint8_t { windows, random, spread };
STOKER_NAMES(ClipSampling, "windows", "random", "spread")

// Sorts as text in the order of its numbers, so that frame 2 comes before frame 10.
std::string with_padded_numbers(std::string_view name) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr size_t kWidth = 20;
  std::string padded;
  while (!name.empty()) {
    const size_t digits = std::min(name.find_first_not_of(kDigits), name.size());
    if (digits > 0 && digits < kWidth) padded.append(kWidth - digits, '0');
    const size_t length = std::max<size_t>(digits, 1);
    padded += name.substr(0, length);
    name.remove_prefix(length);
  }
  return padded;
}

NameList in_playing_order(const NameList& files) {
  std::vector<std::pair<std::string, std::string_view>> keyed;
  keyed.reserve(files.size());
  for (size_t i = 0; i < files.size(); ++i) {
    keyed.emplace_back(with_padded_numbers(files[i]), files[i]);
  }
  std::ranges::sort(keyed);
  return NameList(mapped(keyed, [](const auto& entry) { return entry.second; }));
}

class Clips final : public SimpleSource {
 public:
  struct Arguments {
    std::string path;
    int frames = 0;
    int stride = 1;
    std::optional<int> step;
    ClipSampling sampling = ClipSampling::windows;
    int64_t seed = 0;
    ClassChoice choice;
    DecodeOptions decode;
    StorageOptions storage;

    void declare(Parameters& parameters) {
      parameters.required("path", path, "The folder.");
      parameters.required("frames", frames, "Frames a clip.", between(1, 1 << 16));
      parameters.optional("stride", stride, "From one frame of a clip to the next.", at_least(1));
      parameters.optional("step", step, "From one window's start to the next.", at_least(1));
      parameters.optional("sampling", sampling, "Which clips a video gives.");
      parameters.optional("seed", seed, "Of the random starts.");
      choice.declare(parameters);
      decode.declare(parameters);
      storage.declare(parameters);
    }
  };

  explicit Clips(const Arguments& arguments)
      : arguments_(arguments), files_(arguments.path, arguments.storage) {
    std::vector<ListedFolder> folders = files_.list({has_extension(image_extensions())});
    std::erase_if(folders, [](const ListedFolder& folder) { return folder.files.size() == 0; });
    if (folders.empty()) {
      refuse_video_files(files_);
      fail(ErrorKind::not_found, "{}: no folders of frames; looked for names ending in {}.",
           files_.root(), join(image_extensions()));
    }
    schema_.fields = {
        FieldSpec::of_files("clip", FieldKind::clip, arguments.decode),
        {.name = "video", .type = FieldType::scalar(DType::int64), .selected = false},
        {.name = "start", .type = FieldType::scalar(DType::int64), .selected = false}};
    if (has_class_folders(folders, FolderOf::frame_folders)) {
      ClassFolders found =
          ClassFolders::find(files_, std::move(folders), FolderOf::frame_folders, arguments.choice);
      for (auto& [folder, label] : found.folders) add_video(std::move(folder), label);
      schema_.fields.push_back(FieldSpec::of_labels("label", std::move(found.classes)));
    } else {
      for (ListedFolder& folder : folders) add_video(std::move(folder), 0);
    }
  }

  int64_t size() const override { return clip_ends_.back(); }
  bool calls_host() const override { return files_.is_remote(); }
  bool is_random() const override { return arguments_.sampling == ClipSampling::random; }
  std::string cache_name() const override { return files_.absolute_root(); }
  uint64_t fingerprint() const override { return make_key(files_.fingerprint(), size()); }

  std::string name(int64_t index) const override {
    return std::string(folder_part(files_.path(videos_[video_of(index)].first_file)));
  }

  void read(Sample& sample, const ReadContext& context) const override {
    const size_t number = video_of(sample.index);
    const Video& video = videos_[number];
    const int64_t window = sample.index - (number == 0 ? 0 : clip_ends_[number - 1]);
    const int64_t start = arguments_.sampling == ClipSampling::random
                              ? Rng(make_key(arguments_.seed, sample.epoch, sample.position))
                                    .below(last_start(video.length) + 1)
                              : window * step();
    const auto frame_at = [&](int64_t i) {
      if (arguments_.sampling == ClipSampling::spread) {
        return (2 * i + 1) * video.length / (int64_t{2} * arguments_.frames);
      }
      return std::min(start + i * arguments_.stride, video.length - 1);
    };
    for (int i = 0; context.wanted[kClip] && i < arguments_.frames; ++i) {
      sample.fields[kClip].add_file(files_.read(video.first_file + frame_at(i), context.buffers));
    }
    sample.fields[kVideo].set_integer(static_cast<int64_t>(number));
    sample.fields[kStart].set_integer(frame_at(0));
    if (schema_.fields.size() > kLabel) sample.fields[kLabel].set_integer(video.label);
  }

  std::optional<Tensor> column(size_t field) const override {
    if (field != kVideo && field != kLabel) return std::nullopt;
    return int64_column(size(), [&](int64_t index) {
      return field == kLabel ? videos_[video_of(index)].label
                             : static_cast<int64_t>(video_of(index));
    });
  }

 private:
  enum : size_t { kClip, kVideo, kStart, kLabel };

  struct Video {
    int64_t first_file;
    int64_t length;
    int64_t label;
  };

  int64_t step() const {
    return arguments_.step ? *arguments_.step : int64_t{arguments_.frames} * arguments_.stride;
  }

  int64_t last_start(int64_t length) const {
    return std::max<int64_t>(0, length - 1 - int64_t{arguments_.frames - 1} * arguments_.stride);
  }

  size_t video_of(int64_t index) const {
    return static_cast<size_t>(std::ranges::upper_bound(clip_ends_, index) - clip_ends_.begin());
  }

  void add_video(ListedFolder folder, int64_t label) {
    check_interrupt();
    const auto length = static_cast<int64_t>(folder.files.size());
    const bool has_windows = arguments_.sampling == ClipSampling::windows;
    const int64_t before = clip_ends_.empty() ? 0 : clip_ends_.back();
    clip_ends_.push_back(before + 1 + (has_windows ? last_start(length) / step() : 0));
    videos_.push_back({files_.size(), length, label});
    folder.files = in_playing_order(folder.files);
    files_.add(std::move(folder));
  }

  Arguments arguments_;
  FileTree files_;
  std::vector<Video> videos_;
  std::vector<int64_t> clip_ends_;
};

STOKER_SOURCE("clips", Clips);

}  // namespace
}  // namespace stoker
