// A folder of images and one of masks, paired by name.
#include <unordered_map>

#include "base/fail.h"
#include "base/random.h"
#include "base/system/thread_context.h"
#include "base/text.h"
#include "source/annotated/alignment.h"
#include "source/annotated/color_mask.h"
#include "source/source.h"
#include "stoker/warning.h"
#include "storage/file_tree.h"

namespace stoker {
namespace {

constexpr std::string_view kUsualMaskSuffix = "_mask";

// A file's path without its extension and `suffix`; empty if its name does not end in that.
std::string pairing_key(const std::string& path, std::string_view suffix) {
  const std::string_view stem = std::string_view(path).substr(0, path.rfind('.'));
  return std::string(stem.ends_with(suffix) ? stem.substr(0, stem.size() - suffix.size()) : "");
}

FileTree images_below(const std::string& root, const StorageOptions& storage) {
  FileTree files(root, storage);
  for (ListedFolder& folder : files.list({has_extension(image_extensions())})) {
    files.add(std::move(folder));
  }
  if (files.size() == 0) {
    fail(ErrorKind::not_found, "{}: no images here or below; looked for names ending in {}.",
         files.root(), join(image_extensions()));
  }
  return files;
}

class ImagePairs final : public SimpleSource {
 public:
  struct Arguments {
    std::string images;
    std::string masks;
    std::string image_suffix;
    std::optional<std::string> mask_suffix;
    std::optional<std::vector<std::vector<int>>> palette;
    std::vector<int> palette_labels;
    int mask_depth = 8;
    bool as_stored = false;  // corrects and refuses nothing, as saved pipelines of 0.1.0 do
    DecodeOptions decode;
    StorageOptions storage;

    void declare(Parameters& parameters) {
      parameters.required("images", images, "The folder of images.");
      parameters.required("masks", masks, "The folder of masks.");
      parameters.optional("image_suffix", image_suffix, "What the images' names end in.");
      parameters.optional("mask_suffix", mask_suffix, "What the masks' names end in.");
      parameters.optional("palette", palette, "The colours of RGB masks.", between(0, 255));
      parameters.optional("palette_labels", palette_labels, "Their labels.", between(0, 255));
      parameters.optional("mask_depth", mask_depth, "16 for masks with values above 255.");
      parameters.optional("as_stored", as_stored, "Takes names and lossy masks as they are.");
      decode.declare(parameters);
      storage.declare(parameters);
    }
  };

  explicit ImagePairs(const Arguments& arguments)
      : images_(images_below(arguments.images, arguments.storage)),
        masks_(images_below(arguments.masks, arguments.storage)),
        is_as_stored_(arguments.as_stored) {
    if (arguments.mask_depth != 8 && arguments.mask_depth != 16) {
      fail(ErrorKind::argument, "image_pairs: mask_depth must be 8 or 16; got {}.",
           arguments.mask_depth);
    }
    const DecodeOptions mask{Color::index, arguments.mask_depth, arguments.decode.exif,
                             arguments.decode.max_pixels};
    schema_.fields = {FieldSpec::of_files("image", FieldKind::image, arguments.decode),
                      {.name = "mask", .kind = FieldKind::mask, .decode = mask}};
    if (arguments.palette) palette_.emplace(*arguments.palette, arguments.palette_labels);
    pair_files(arguments.image_suffix, arguments.mask_suffix.value_or(""));
    if (pairs_.empty() && !arguments.mask_suffix) {
      pair_files(arguments.image_suffix, kUsualMaskSuffix);
    }
    if (pairs_.empty()) {
      fail(ErrorKind::not_found,
           "no image in {}, such as {}, has a mask of its name in {}, such as {}. Give the endings "
           "that differ as image_suffix and mask_suffix.",
           images_.root(), images_.relative_path(0), masks_.root(), masks_.relative_path(0));
    }
  }

  int64_t size() const override { return std::ssize(pairs_); }
  bool calls_host() const override { return images_.is_remote() || masks_.is_remote(); }
  std::string name(int64_t index) const override { return images_.path(pairs_[index].image); }
  std::string cache_name() const override { return images_.absolute_root(); }
  uint64_t fingerprint() const override { return images_.fingerprint() * 3 + masks_.fingerprint(); }

  std::string locate(int64_t index) const override {
    return fmt::format("{} or its mask {}", name(index), masks_.path(pairs_[index].mask));
  }

  std::optional<uint64_t> sample_version(int64_t index) const override {
    const std::optional<uint64_t> image = images_.version(pairs_[index].image);
    const std::optional<uint64_t> mask = masks_.version(pairs_[index].mask);
    return image && mask ? std::optional(make_key(*image, *mask)) : std::nullopt;
  }

  void read(Sample& sample, const ReadContext& context) const override {
    const Pair pair = pairs_[sample.index];
    sample.fields[kImage].add_file(images_.read(pair.image, context.buffers));
    if (!context.wanted[kMask]) return;
    sample.fields[kMask].add_file(masks_.read(pair.mask, context.buffers));
    naming_errors(name(sample.index), [&] { sample.program(kImage); });
    naming_errors(masks_.path(pair.mask), [&] { fit_mask(sample); });
  }

 private:
  static constexpr size_t kImage = 0;
  static constexpr size_t kMask = 1;

  struct Pair {
    int64_t image;
    int64_t mask;
  };

  void fit_mask(Sample& sample) const {
    sample.program(kMask);
    if (!palette_ && !is_as_stored_ && sample.fields[kMask].files().front().info.is_lossy) {
      // Not a bad sample: the other masks are no better, so on_error must not hide it.
      fail(ErrorKind::argument,
           "this mask was saved with lossy compression, as JPEG files are, which adds false labels "
           "along every edge. List its true values or colours, as in palette=[0, 255], and each "
           "pixel takes the nearest.");
    }
    if (palette_) {
      Field& mask = sample.fields[kMask];
      const ImageFile file = mask.files().front();
      mask.set_pixels(palette_->decode(file), FieldKind::mask);
      if (schema_.fields[kMask].decode.exif) {
        sample.program(kMask).apply_orientation(file.info.orientation);
      }
    }
    Program& mask = sample.program(kMask);
    const Program fitting = fit_to_image(mask.size(), sample, kImage, "this mask is");
    for (const Instruction& instruction : fitting.instructions()) {
      mask.append(instruction.primitive);
    }
  }

  void pair_files(std::string_view image_suffix, std::string_view mask_suffix) {
    const bool share_folder = images_.absolute_root() == masks_.absolute_root();
    // In one folder and with no suffix, only the extension can tell a mask.
    const auto is_mask = [&](const std::string& path) {
      return !pairing_key(path, mask_suffix).empty() &&
             (!share_folder || image_suffix != mask_suffix || lower_case(path).ends_with(".png"));
    };
    std::unordered_multimap<std::string, int64_t> by_key;
    std::unordered_map<std::string, std::string> by_nfc;  // the keys that are in another form
    for (int64_t mask = 0; mask < masks_.size(); ++mask) {
      const std::string path = masks_.relative_path(mask);
      check_interrupt_at(mask);
      if (!is_mask(path)) continue;
      const std::string key = pairing_key(path, mask_suffix);
      by_key.emplace(key, mask);
      if (std::string composed = to_nfc(key); composed != key)
        by_nfc.emplace(std::move(composed), key);
    }
    std::vector<int64_t> unpaired;
    for (int64_t image = 0; image < images_.size(); ++image) {
      const std::string path = images_.relative_path(image);
      check_interrupt_at(image);
      std::string key = pairing_key(path, image_suffix);
      const bool may_be_mask = share_folder && mask_suffix.size() >= image_suffix.size();
      if (key.empty() || (may_be_mask && is_mask(path))) continue;
      if (!by_key.contains(key) && !is_as_stored_) {
        key = to_nfc(key);
        if (!by_key.contains(key) && by_nfc.contains(key)) key = by_nfc.at(key);
      }
      const auto [first, end] = by_key.equal_range(key);
      if (first == end) {
        unpaired.push_back(image);
      } else if (std::next(first) == end) {
        pairs_.push_back({image, first->second});
      } else {
        fail(ErrorKind::argument, "{} has two masks, {} and {}.", images_.path(image),
             masks_.path(first->second), masks_.path(std::next(first)->second));
      }
    }
    if (pairs_.empty() || unpaired.empty()) return;
    warn(fmt::format("{}: left out {} image(s) with no mask in {}, such as {}.", images_.root(),
                     unpaired.size(), masks_.root(), images_.relative_path(unpaired.front())));
  }

  FileTree images_;
  FileTree masks_;
  bool is_as_stored_;
  std::vector<Pair> pairs_;
  std::optional<ColorPalette> palette_;
};

STOKER_SOURCE("image_pairs", ImagePairs);

}  // namespace
}  // namespace stoker
