// Images with a YOLO label file each. Python has read data.yaml, and says where the images are.
#include <cstring>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "sample/annotations.h"
#include "source/annotated/label_folders.h"
#include "source/annotated/object_source.h"
#include "source/annotated/segmentation.h"
#include "stoker/warning.h"
#include "storage/file_tree.h"

namespace stoker {
namespace {

// Where the label files of a folder of images may be, the likeliest first.
std::vector<std::string> label_folders_of(const std::string& folder) {
  std::vector<std::string> folders;
  const std::string lower = lower_case(folder);
  for (const std::string_view images : {"/images/", "/jpegimages/"}) {
    const size_t at = lower.rfind(images);
    if (at == std::string::npos) continue;
    for (const char* labels : {"/labels/", "/Labels/", "/annotations/", "/Annotations/"}) {
      folders.push_back(std::string(folder).replace(at, images.size(), labels));
    }
  }
  folders.push_back(folder);
  folders.push_back(folder + "labels/");
  return folders;
}

// Pairs the images of each folder with the first folder that has a label file for any of them.
class YoloPairing {
 public:
  // `images` are absolute paths.
  YoloPairing(const Storage& storage, const std::vector<std::string>& images)
      : storage_(storage), labels_(images.size()) {
    std::map<std::string, std::vector<size_t>> by_folder;
    for (size_t i = 0; i < images.size(); ++i) {
      by_folder[std::string(folder_part(images[i]))].push_back(i);
    }
    for (const auto& entry : by_folder) {
      std::exception_ptr refusal;
      const bool is_paired = std::ranges::any_of(
          label_folders_of(entry.first),
          [&](const auto& each) { return pair_with(each, images, entry.second, refusal); });
      // Labels that cannot be listed must not turn their images into backgrounds.
      if (!is_paired && refusal) std::rethrow_exception(refusal);
    }
  }

  // By image; empty for one that has none.
  const std::vector<std::string>& labels() const { return labels_; }
  const std::vector<std::string>& unused_labels() const { return unused_; }

 private:
  bool pair_with(const std::string& folder, const std::vector<std::string>& images,
                 const std::vector<size_t>& members, std::exception_ptr& refusal) {
    std::vector<std::string> names;
    try {
      names = storage_.children(folder);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::not_found && error.kind() != ErrorKind::read) throw;
      if (error.kind() == ErrorKind::read && !refusal) refusal = std::current_exception();
    }
    std::erase_if(names, std::not_fn(has_extension({"txt"})));
    const auto files = by_stem(names);
    std::set<std::string_view> used;
    for (const size_t image : members) {
      const std::string_view name = name_part(images[image]);
      auto found = files.find(stem_key(name));
      if (found == files.end()) found = files.find(to_nfc(name));  // as in photo.jpg.txt
      if (found == files.end()) continue;
      labels_[image] = folder + found->second;
      used.insert(found->second);
    }
    if (used.empty()) return false;
    for (const std::string& name : names) {
      const std::string stem = lower_case(stem_key(name));
      const bool is_other =
          is_among(stem, {"classes", "labels", "train", "val", "valid", "test"}) ||
          stem.starts_with("readme");
      if (!used.contains(name) && !is_other) unused_.push_back(folder + name);
    }
    return true;
  }

  const Storage& storage_;
  std::vector<std::string> labels_;
  std::vector<std::string> unused_;
};

class Yolo final : public ObjectSource {
 public:
  struct Arguments : ObjectOptions {
    std::string root;
    std::vector<std::string> images;
    std::vector<std::string> names;
    std::vector<int> kpt_shape;
    std::vector<std::vector<int>> flip_pairs;
    bool needs_labels = true;

    void declare(Parameters& parameters) {
      categories.source = "yolo";
      parameters.required("root", root, "The folder that `images` start from.");
      parameters.required("images", images, "Image files, and folders, which end in '/'.");
      parameters.optional("names", names, "Of the classes 0, 1, ...");
      parameters.optional("kpt_shape", kpt_shape, "The keypoints of an object, and 2 or 3.",
                          between(1, 1 << 16));
      parameters.optional("flip_pairs", flip_pairs, "Keypoints that swap in a mirror.",
                          between(0, 1 << 16));
      parameters.optional("needs_labels", needs_labels, "False accepts images with no labels.");
      categories.declare(parameters);
      parameters.optional("masks", masks, "True puts them in the batch; False forgets them.");
      parameters.optional("keep_empty", keep_empty, "False leaves out images with no object.");
      decode.declare(parameters);
      storage.declare(parameters);
    }
  };

  explicit Yolo(const Arguments& arguments) : ObjectSource(arguments.root, arguments.storage) {
    const YoloFormat format = format_of(arguments);
    std::vector<std::string> images = list_images(arguments.images);
    std::vector<ReadLabelFile> files =
        read_label_files(*storage_, find_labels(images, arguments),
                         [&](std::string_view text) { return parse_yolo_labels(text, format); });
    file_.is_in_fractions = true;
    for (size_t i = 0; i < images.size(); ++i) {
      if (const auto* error = std::get_if<Error>(&files[i])) {
        damage_.emplace(i, *error);
        files[i] = LabelFile();
      }
      add_labelled_image(std::move(images[i]), std::get<LabelFile>(files[i]), file_);
      files[i] = LabelFile();
    }
    name_classes(arguments.names);
    labels_ = CocoLabels::choose(file_.categories, arguments.categories);
    finish_opening(printable_address(root_), arguments);
    if (const auto keypoints = schema_.find("keypoints")) {
      schema_.fields[*keypoints].mirrored = mirror_order(arguments.flip_pairs);
    }
  }

 private:
  static YoloFormat format_of(const Arguments& arguments) {
    YoloFormat format{.classes = std::ssize(arguments.names),
                      .keeps_polygons = arguments.masks != false};
    const std::vector<int>& shape = arguments.kpt_shape;
    if (shape.empty()) return format;
    if (shape.size() != 2 || (shape[1] != 2 && shape[1] != 3)) {
      fail(ErrorKind::argument, "yolo: kpt_shape must be the number of keypoints, and 2 or 3.");
    }
    format.keypoints = shape[0];
    format.keypoint_width = shape[1];
    return format;
  }

  std::vector<std::string> list_images(const std::vector<std::string>& entries) const {
    std::vector<std::string> images;
    for (const std::string& entry : entries) {
      if (!entry.ends_with('/')) {
        images.push_back(entry);
        continue;
      }
      const std::string folder = entry == "./" ? "" : entry;
      const std::string path = path_of({folder});
      const size_t before = images.size();
      for (const std::string& name :
           files_below(*storage_, path, has_extension(image_extensions()))) {
        images.push_back(folder + name);
      }
      if (images.size() == before) fail(ErrorKind::not_found, "{}: no images here or below.", path);
    }
    if (images.empty()) fail(ErrorKind::not_found, "{}: the split lists no images.", root_);
    return images;
  }

  std::vector<std::string> find_labels(const std::vector<std::string>& images,
                                       const Arguments& arguments) const {
    const std::string root = storage_->absolute(root_ == "." ? "" : root_);
    const YoloPairing pairing(*storage_, mapped(images, [&](const std::string& image) {
      return image.starts_with('/') ? image : join_path(root, image);
    }));
    const std::vector<std::string>& unused = pairing.unused_labels();
    const bool lists_files = !arguments.images.front().ends_with('/');  // perhaps not all of them
    if (!unused.empty() && !lists_files) {
      warn(fmt::format("{}: left out {} label file(s) with no image, such as {}.", root_,
                       unused.size(), unused.front()));
    }
    if (std::ranges::all_of(pairing.labels(), &std::string::empty)) {
      const std::string message = fmt::format(
          "{}: no image has a label file. That of {} would be {}.txt, beside it or in a folder "
          "'labels' that takes the place of 'images'.",
          root_, images.front(), stem_key(name_part(images.front())));
      if (arguments.needs_labels) fail(ErrorKind::not_found, "{}", message);
      warn(message);
    }
    return pairing.labels();
  }

  void name_classes(const std::vector<std::string>& names) {
    int64_t count = std::ssize(names);
    for (const CocoObject& object : file_.objects) count = std::max(count, object.category + 1);
    for (int64_t id = 0; id < count; ++id) {
      file_.categories[id] = {.name = names.empty() ? std::to_string(id) : names[id],
                              .has_objects = true};  // so that class 0 is never taken for a dummy
    }
  }

  void fill_more(Sample& sample, const Entry& entry, Size size,
                 const ReadContext& context) const override {
    if (!masks_ || !context.wanted[*masks_]) return;
    const Tensor& masks = sample.fields[*masks_].tensor = empty_masks(entry, size, context.buffers);
    for (int64_t i = 0; i < masks.shape[0]; ++i) {
      const std::string_view bytes = file_.segmentation_of(entry.objects[i]);
      std::vector<double> corners(bytes.size() / sizeof(float));
      for (size_t j = 0; j < corners.size(); ++j) {
        float fraction = 0;
        std::memcpy(&fraction, bytes.data() + j * sizeof(float), sizeof(float));
        corners[j] = static_cast<double>(fraction) * (j % 2 == 0 ? size.width : size.height);
      }
      draw_polygon(corners, size, masks.row(i).as<uint8_t>());
    }
  }
};

STOKER_SOURCE("yolo", Yolo);

}  // namespace
}  // namespace stoker
