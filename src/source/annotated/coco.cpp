// Images with the objects that a COCO annotation file lists for them.
#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/elements.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/text.h"
#include "sample/annotations.h"
#include "source/annotated/alignment.h"
#include "source/annotated/coco_frames.h"
#include "source/annotated/coco_splits.h"
#include "source/annotated/segmentation.h"
#include "source/annotated/stored_names.h"
#include "source/source.h"
#include "source/splits.h"
#include "stoker/warning.h"
#include "storage/storage.h"

namespace stoker {
namespace {

constexpr int64_t kMostMaskBytes = int64_t{1} << 32;

// One value of each object, as a tensor.
template <class T, class Get>
Tensor column_of_objects(std::span<const CocoObject> objects, DType dtype, Get get) {
  Tensor values = Tensor::allocate(dtype, {std::ssize(objects)});
  std::transform(objects.begin(), objects.end(), values.as<T>(), get);
  return values;
}

// Whether some of the box can lie in the image, whichever way that is turned.
bool has_visible_box(const CocoObject& object, Size listed) {
  const int side = listed.area() > 0 ? std::max(listed.width, listed.height) : INT32_MAX;
  const auto [left, top, right, bottom] = object.box;
  return Motion(Size{side, side}).move(Box{left, top, right, bottom}).has_value();
}

uint64_t hash_values(const auto& values, uint64_t seed) {
  const auto bytes = std::as_bytes(std::span(values));
  return hash_text({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, seed);
}

class Coco final : public SimpleSource {
 public:
  struct Arguments {
    std::string json;
    std::string root;
    CategoryChoice categories;
    std::optional<bool> masks;
    bool keep_crowds = true;
    bool keep_empty = true;
    DecodeOptions decode;
    StorageOptions storage;

    void declare(Parameters& parameters) {
      parameters.required("json", json, "The annotation file.");
      parameters.required("root", root, "The folder that its file names start from.");
      categories.declare(parameters);
      parameters.optional("masks", masks, "True puts them in the batch; False forgets them.");
      parameters.optional("keep_crowds", keep_crowds, "False leaves out objects with iscrowd.");
      parameters.optional("keep_empty", keep_empty, "False leaves out images with no object.");
      decode.declare(parameters);
      storage.declare(parameters);
    }
  };

  explicit Coco(const Arguments& arguments)
      : storage_(open_storage(arguments.root, arguments.storage)), root_(arguments.root) {
    read_file(arguments);
    StoredNames stored(*storage_, root_);
    for (CocoImage& image : file_.images) image.file_name = stored.find(image.file_name);
    if (!arguments.categories.as_listed) {
      frames_ = CocoFrames(file_, [&](const CocoImage& image) { return header_of(image); });
    }
    drop_objects(arguments);
    list_samples(arguments.keep_empty);
    if (samples_.empty()) {
      fail(ErrorKind::argument, "{}: no image has an object to keep.", arguments.json);
    }
    check_root(arguments.json);
    add_fields(arguments);
  }

  int64_t size() const override { return std::ssize(samples_); }
  bool calls_host() const override { return storage_->is_remote(); }
  std::string cache_name() const override { return storage_->absolute(root_); }
  uint64_t fingerprint() const override { return fingerprint_; }
  std::string name(int64_t index) const override {
    return printable_address(path_of(*samples_[index].image));
  }
  const ObjectCounts* object_counts() const override { return &counts_; }

  uint64_t annotation_fingerprint() const override {
    uint64_t key = hash_values(file_.keypoints, hash_text(file_.segmentations));
    for (const CocoObject& object : file_.objects) {
      const auto image = static_cast<int64_t>(object.image);
      const int64_t label = labels_.of_category.at(object.category);
      key = hash_values(std::array{image, label, int64_t{object.is_crowd}}, key);
      key = hash_values(object.box, key);
    }
    return key;
  }

  void read(Sample& sample, const ReadContext& context) const override {
    const std::string path = path_of(*samples_[sample.index].image);
    sample.fields[kImage].add_file(storage_->read(path, &context.buffers));
    naming_errors(path, [&] { annotate(sample, context); });
  }

  std::optional<Tensor> column(size_t field) const override {
    if (field == kImageId && !file_.has_text_ids) {
      return int64_column(size(), [&](int64_t i) { return std::stoll(samples_[i].image->id); });
    }
    if (field != kAspectRatio) return std::nullopt;
    Tensor ratios = Tensor::allocate(DType::float32, {size()});
    for (int64_t i = 0; i < size(); ++i) {
      if (samples_[i].image->size.area() == 0) return std::nullopt;
      ratios.as<float>()[i] = aspect_ratio(samples_[i].image->size);
    }
    return ratios;
  }

 private:
  // The fields that are always there; masks and keypoints follow.
  enum : size_t { kImage, kBoxes, kLabels, kIsCrowd, kArea, kImageId, kOriginalSize, kAspectRatio };

  struct Entry {
    const CocoImage* image;
    std::span<const CocoObject> objects;
  };

  static float aspect_ratio(Size size) {
    return static_cast<float>(size.width) / static_cast<float>(size.height);
  }

  std::string path_of(const CocoImage& image) const {
    return image.file_name.starts_with('/') ? image.file_name : join_path(root_, image.file_name);
  }

  std::optional<ImageInfo> header_of(const CocoImage& image) const {
    std::optional<ImageInfo> header;
    try_reading([&] { header = probe(storage_->read(path_of(image), nullptr).bytes()); });
    return header;
  }

  void read_file(const Arguments& arguments) {
    const std::string& path = arguments.json;
    const StoragePointer storage = open_storage(path, arguments.storage);
    const Tensor text = storage->read(path, nullptr);
    file_ = CocoFile::parse(text.text(), path, arguments.masks != false);
    if (file_.orphans > 0) {
      warn(fmt::format("{}: left out {} annotation(s) whose image_id is not among the images.",
                       path, file_.orphans));
    }
    const CategoryChoice& choice = arguments.categories;
    std::optional<CocoLabels> trained;
    if (!choice.classes && !choice.as_listed) {
      trained = labels_of_training_file(*storage, path, file_, choice);
    }
    labels_ = trained ? std::move(*trained) : CocoLabels::choose(file_.categories, choice);
  }

  void drop_objects(const Arguments& arguments) {
    std::erase_if(file_.objects, [&](const CocoObject& object) {
      const auto label = labels_.of_category.find(object.category);
      if (label == labels_.of_category.end() || (object.is_crowd && !arguments.keep_crowds)) {
        return true;
      }
      const CocoImage& image = file_.images[object.image];
      if (has_visible_box(object, image.size)) {
        counts_.labelled_zero += label->second == 0 ? 1 : 0;
        return false;
      }
      counts_.dropped.push_back(path_of(image));
      // If it stays, it keeps its image from counting as empty, and annotate() drops it.
      return !arguments.categories.as_listed;
    });
    if (counts_.dropped.empty()) return;
    warn(fmt::format(
        "{}: left out {} object(s) whose box is empty, missing or not finite, such as one in {}.",
        arguments.json, counts_.dropped.size(), counts_.dropped.front()));
  }

  void list_samples(bool keeps_empty) {
    auto next = file_.objects.cbegin();
    for (size_t image = 0; image < file_.images.size(); ++image) {
      const auto first = next;
      while (next != file_.objects.cend() && next->image == image) ++next;
      if (first == next && !keeps_empty) continue;
      samples_.push_back({&file_.images[image], {first, next}});
      fingerprint_ = hash_text(file_.images[image].file_name, fingerprint_);
    }
  }

  // A wrong root is an error now. A few missing files become bad samples later.
  void check_root(const std::string& json) const {
    constexpr int64_t kTries = 16;
    std::vector<std::string> paths;
    for (int64_t i = 0; i < size(); i += size() / kTries + 1)
      paths.push_back(path_of(*samples_[i].image));
    for (const std::optional<FileEntry>& found : storage_->look_up(paths)) {
      if (found) return;
    }
    fail(ErrorKind::not_found,
         "{}: its images, such as {}, are not there. root must be the folder that the file names "
         "start from.",
         json, paths.front());
  }

  void add_fields(const Arguments& arguments) {
    const auto per_object = [](const char* name, FieldKind kind, bool selected) {
      return FieldSpec{
          .name = name, .kind = kind, .ragged = true, .selected = selected, .per_object = true};
    };
    schema_.fields = {FieldSpec::of_files("image", FieldKind::image, arguments.decode),
                      {.name = "boxes", .kind = FieldKind::boxes, .ragged = true},
                      per_object("labels", FieldKind::array, true),
                      per_object("iscrowd", FieldKind::array, false),
                      per_object("area", FieldKind::array, false),
                      {.name = "image_id",
                       .kind = file_.has_text_ids ? FieldKind::text : FieldKind::array,
                       .selected = false},
                      {.name = "original_size", .selected = false},
                      {.name = "aspect_ratio", .selected = false}};
    schema_.fields[kLabels].padding = -1;
    schema_.fields[kLabels].classes = labels_.classes;
    if (arguments.masks == true && file_.segmentations.empty() && !file_.objects.empty()) {
      fail(ErrorKind::argument, "{}: masks=True, but no annotation has a 'segmentation'.",
           arguments.json);
    }
    if (arguments.masks == true || !file_.segmentations.empty()) {
      masks_ = schema_.add(per_object("masks", FieldKind::mask, arguments.masks == true), "coco");
    }
    for (const CocoObject& object : file_.objects) {
      points_ = std::max(points_, static_cast<int64_t>(object.keypoints.size / 3));
    }
    if (points_ == 0) return;
    for (const auto& entry : file_.categories) {
      points_ = std::max<int64_t>(points_, std::ssize(entry.second.keypoints));
    }
    keypoints_ = schema_.add(per_object("keypoints", FieldKind::keypoints, true), "coco");
    schema_.fields.back().mirrored = mirror_order(left_right_pairs(file_));
  }

  void annotate(Sample& sample, const ReadContext& context) const {
    const CocoImage& image = *samples_[sample.index].image;
    const std::span<const CocoObject> objects = samples_[sample.index].objects;
    Size size = sample.program(kImage).size();
    if (image.size.area() > 0) {
      size = frames_.frame_of(file_, static_cast<size_t>(&image - file_.images.data()),
                              sample.fields[kImage].files().front().info);
    }
    const Program fitting = fit_to_image(size, sample, kImage, "the annotation file says");

    std::vector<Field>& fields = sample.fields;
    fields[kBoxes].tensor = Tensor::allocate(DType::float32, {std::ssize(objects), 4});
    auto* next = fields[kBoxes].tensor.as<float>();
    for (const CocoObject& object : objects) next = std::copy_n(object.box.begin(), 4, next);
    fields[kLabels].tensor = column_of_objects<int64_t>(
        objects, DType::int64,
        [this](const CocoObject& object) { return labels_.of_category.at(object.category); });
    fields[kIsCrowd].tensor = column_of_objects<int64_t>(
        objects, DType::int64, [](const CocoObject& object) { return object.is_crowd ? 1 : 0; });
    fields[kArea].tensor = column_of_objects<float>(
        objects, DType::float32, [](const CocoObject& object) { return object.area; });
    if (file_.has_text_ids) {
      fields[kImageId].set_text(image.id);
    } else {
      fields[kImageId].set_integer(std::stoll(image.id));
    }
    const std::array<int64_t, 2> sides = {size.height, size.width};
    fields[kOriginalSize].tensor = Tensor::copy_of(DType::int64, {2}, sides.data());
    const float ratio = aspect_ratio(size);
    fields[kAspectRatio].tensor = Tensor::copy_of(DType::float32, {}, &ratio);
    if (keypoints_) fields[*keypoints_].tensor = keypoints_of(objects);
    if (masks_ && context.wanted[*masks_]) {
      fields[*masks_].tensor = masks_of(objects, size, context.buffers);
    }

    const Motion unmoved(size);
    change_boxes(sample, schema_.fields.size(), [&](const Box& box) { return unmoved.move(box); });
    std::vector<size_t> all(fields.size());
    std::iota(all.begin(), all.end(), 0);
    move_annotations(fitting.instructions(), sample, all.size(), all);
  }

  Tensor keypoints_of(std::span<const CocoObject> objects) const {
    Tensor points = Tensor::allocate(DType::float32, {std::ssize(objects), points_, 3});
    std::fill_n(points.as<float>(), points.shape.elements(), 0.0F);
    auto* next = points.as<float>();
    for (const CocoObject& object : objects) {
      std::copy_n(file_.keypoints.data() + object.keypoints.first, object.keypoints.size, next);
      next += points_ * 3;
    }
    return points;
  }

  Tensor masks_of(std::span<const CocoObject> objects, Size size, BufferPool& buffers) const {
    if (std::ssize(objects) * size.area() > kMostMaskBytes) {
      fail(ErrorKind::decode, "{} masks of {}x{} pixels are over the limit of {} bytes.",
           objects.size(), size.width, size.height, with_commas(kMostMaskBytes));
    }
    Tensor masks = buffers.lease(DType::uint8, {std::ssize(objects), size.height, size.width});
    auto* next = masks.as<uint8_t>();
    for (const CocoObject& object : objects) {
      std::memset(next, 0, static_cast<size_t>(size.area()));
      draw_segmentation(file_.segmentation_of(object), size, next);
      next += size.area();
    }
    return masks;
  }

  StoragePointer storage_;
  std::string root_;
  CocoFile file_;
  CocoLabels labels_;
  CocoFrames frames_;
  ObjectCounts counts_;
  std::vector<Entry> samples_;
  uint64_t fingerprint_ = 0;
  std::optional<size_t> masks_;
  std::optional<size_t> keypoints_;
  int64_t points_ = 0;  // keypoints an object
};

STOKER_SOURCE("coco", Coco);

}  // namespace
}  // namespace stoker
