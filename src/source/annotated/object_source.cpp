#include "source/annotated/object_source.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/elements.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/text.h"
#include "sample/annotations.h"
#include "source/annotated/alignment.h"
#include "source/splits.h"
#include "stoker/warning.h"

namespace stoker {
namespace {

constexpr int64_t kMostMaskBytes = int64_t{1} << 32;

// Boxes in fractions are judged as if their image had this side.
constexpr int kNominalSide = 1000;

bool shows_in(const CocoObject& object, Size frame, double scale = 1) {
  const auto [left, top, right, bottom] = object.box;
  const Box box{left * scale, top * scale, right * scale, bottom * scale};
  return Motion(frame).move(box).has_value();
}

// Whether some of the box can lie in the image, whichever way that is turned.
bool has_visible_box(const CocoFile& file, const CocoObject& object) {
  if (file.is_in_fractions) return shows_in(object, {kNominalSide, kNominalSide}, kNominalSide);
  const Size listed = file.images[object.image].size;
  const int side = listed.area() > 0 ? std::max(listed.width, listed.height) : INT32_MAX;
  return shows_in(object, {side, side});
}

uint64_t hash_values(const auto& values, uint64_t seed) {
  const auto bytes = std::as_bytes(std::span(values));
  return hash_text({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, seed);
}

float aspect_ratio(Size size) {
  return static_cast<float>(size.width) / static_cast<float>(size.height);
}

}  // namespace

ObjectSource::ObjectSource(const std::string& root, const StorageOptions& storage)
    : storage_(open_storage(root, storage)), root_(root) {}

void ObjectSource::finish_opening(const std::string& name, const ObjectOptions& options) {
  if (!options.categories.as_listed) {
    frames_ = CocoFrames(file_, [&](const CocoImage& image) {
      std::optional<ImageInfo> header;
      try_reading([&] { header = probe(storage_->read(path_of(image), nullptr).bytes()); });
      return header;
    });
  }
  drop_objects(name, options);
  list_samples(options.keep_empty);
  if (samples_.empty()) fail(ErrorKind::argument, "{}: no image has an object to keep.", name);
  add_fields(name, options);
}

std::string ObjectSource::path_of(const CocoImage& image) const {
  return image.file_name.starts_with('/') ? image.file_name : join_path(root_, image.file_name);
}

std::string ObjectSource::name(int64_t index) const {
  return printable_address(path_of(*samples_[index].image));
}

uint64_t ObjectSource::annotation_fingerprint() const {
  uint64_t key = hash_values(file_.keypoints, hash_text(file_.segmentations));
  for (const CocoObject& object : file_.objects) {
    const auto image = static_cast<int64_t>(object.image);
    const int64_t label = labels_.of_category.at(object.category);
    const int64_t flags = (object.is_crowd ? 1 : 0) + (object.is_difficult ? 2 : 0);
    key = hash_values(object.box, hash_values(std::array{image, label, flags}, key));
  }
  return key;
}

// The fingerprint leaves out some annotations, such as areas. So a version holds only for this
// opening of the source, and cache() compares each sample's content once in the next.
std::optional<uint64_t> ObjectSource::sample_version(int64_t index) const {
  if (storage_->is_remote()) return std::nullopt;
  const std::optional<uint64_t> image = storage_->version_of(path_of(*samples_[index].image));
  return image ? std::optional(make_key(*image, opened_at_)) : std::nullopt;
}

void ObjectSource::read(Sample& sample, const ReadContext& context) const {
  const Entry& entry = samples_[sample.index];
  if (const auto found = damage_.find(number_of(*entry.image)); found != damage_.end()) {
    throw Error(found->second);
  }
  if (!needs_image(entry, context.wanted)) {
    sample.fields[kLabels].tensor = labels_of(entry);
    return;
  }
  const std::string path = path_of(*entry.image);
  sample.fields[kImage].add_file(storage_->read(path, &context.buffers));
  naming_errors(path, [&] { annotate(sample, context); });
}

// Choosing samples by their labels then reads no file. The image's size could only drop a box.
bool ObjectSource::needs_image(const Entry& entry, const std::vector<bool>& wanted) const {
  if (!wanted[kLabels] || std::ranges::count(wanted, true) > 1) return true;
  return !file_.is_in_fractions &&
         !std::ranges::all_of(entry.objects, [&](const CocoObject& object) {
           return shows_in(object, entry.image->size);
         });
}

std::optional<Tensor> ObjectSource::column(size_t field) const {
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

void ObjectSource::drop_objects(const std::string& name, const ObjectOptions& options) {
  std::erase_if(file_.objects, [&](const CocoObject& object) {
    const auto label = labels_.of_category.find(object.category);
    if (label == labels_.of_category.end() || (object.is_crowd && !options.keep_crowds) ||
        (object.is_difficult && !options.keep_difficult)) {
      return true;
    }
    if (has_visible_box(file_, object)) {
      counts_.labelled_zero += label->second == 0 ? 1 : 0;
      return false;
    }
    counts_.dropped.push_back(printable_address(path_of(file_.images[object.image])));
    // If it stays, it keeps its image from counting as empty, and annotate() drops it.
    return !options.categories.as_listed;
  });
  if (counts_.dropped.empty()) return;
  warn(fmt::format(
      "{}: left out {} object(s) whose box is empty, missing or not finite, such as one in {}.",
      name, counts_.dropped.size(), counts_.dropped.front()));
}

void ObjectSource::list_samples(bool keeps_empty) {
  auto next = file_.objects.cbegin();
  for (size_t image = 0; image < file_.images.size(); ++image) {
    const auto first = next;
    while (next != file_.objects.cend() && next->image == image) ++next;
    if (first == next && !keeps_empty && !damage_.contains(image)) continue;
    samples_.push_back({&file_.images[image], {first, next}});
    fingerprint_ = hash_text(file_.images[image].file_name, fingerprint_);
  }
}

size_t ObjectSource::add_per_object(const char* name, FieldKind kind, bool selected) {
  schema_.fields.push_back(
      {.name = name, .kind = kind, .ragged = true, .selected = selected, .per_object = true});
  return schema_.fields.size() - 1;
}

void ObjectSource::add_fields(const std::string& name, const ObjectOptions& options) {
  schema_.fields = {FieldSpec::of_files("image", FieldKind::image, options.decode),
                    {.name = "boxes", .kind = FieldKind::boxes, .ragged = true}};
  add_per_object("labels", FieldKind::array, true);
  add_per_object("iscrowd", FieldKind::array, false);
  add_per_object("area", FieldKind::array, false);
  schema_.fields.push_back({.name = "image_id",
                            .kind = file_.has_text_ids ? FieldKind::text : FieldKind::array,
                            .selected = false});
  schema_.fields.push_back({.name = "original_size", .selected = false});
  schema_.fields.push_back({.name = "aspect_ratio", .selected = false});
  schema_.fields[kLabels].padding = -1;
  schema_.fields[kLabels].classes = labels_.classes;
  if (options.masks == true && file_.segmentations.empty() && !file_.objects.empty()) {
    fail(ErrorKind::argument, "{}: masks=True, but no {}.", name,
         file_.is_in_fractions ? "object is a polygon" : "annotation has a 'segmentation'");
  }
  if (options.masks == true || !file_.segmentations.empty()) {
    masks_ = add_per_object("masks", FieldKind::mask, options.masks == true);
  }
  for (const CocoObject& object : file_.objects) {
    points_ = std::max(points_, static_cast<int64_t>(object.keypoints.size / 3));
  }
  if (points_ == 0) return;
  for (const auto& entry : file_.categories) {
    points_ = std::max<int64_t>(points_, std::ssize(entry.second.keypoints));
  }
  keypoints_ = add_per_object("keypoints", FieldKind::keypoints, true);
  schema_.fields.back().mirrored = mirror_order(left_right_pairs(file_));
}

void ObjectSource::annotate(Sample& sample, const ReadContext& context) const {
  const Entry& entry = samples_[sample.index];
  const CocoImage& image = *entry.image;
  const int64_t count = std::ssize(entry.objects);
  Size size = sample.program(kImage).size();
  if (image.size.area() > 0) {
    size = frames_.frame_of(file_, number_of(image), sample.fields[kImage].files().front().info);
  }
  const Program fitting = fit_to_image(size, sample, kImage, "the annotation file says");
  const Point scale =
      file_.is_in_fractions ? Point{1.0 * size.width, 1.0 * size.height} : Point{1, 1};

  std::vector<Field>& fields = sample.fields;
  fields[kBoxes].tensor = Tensor::allocate(DType::float32, {count, 4});
  fields[kArea].tensor = Tensor::allocate(DType::float32, {count});
  for (int64_t i = 0; i < count; ++i) {
    const CocoObject& object = entry.objects[i];
    for (int edge = 0; edge < 4; ++edge) {
      fields[kBoxes].tensor.as<float>()[4 * i + edge] =
          static_cast<float>(object.box[edge] * (edge % 2 == 0 ? scale.x : scale.y));
    }
    fields[kArea].tensor.as<float>()[i] = static_cast<float>(object.area * scale.x * scale.y);
  }
  fields[kLabels].tensor = labels_of(entry);
  fields[kIsCrowd].tensor =
      int64_column(count, [&](int64_t i) { return entry.objects[i].is_crowd; });
  if (file_.has_text_ids) {
    fields[kImageId].set_text(image.id);
  } else {
    fields[kImageId].set_integer(std::stoll(image.id));
  }
  const std::array<int64_t, 2> sides = {size.height, size.width};
  fields[kOriginalSize].tensor = Tensor::copy_of(DType::int64, {2}, sides.data());
  const float ratio = aspect_ratio(size);
  fields[kAspectRatio].tensor = Tensor::copy_of(DType::float32, {}, &ratio);
  if (keypoints_) fields[*keypoints_].tensor = keypoints_of(entry, scale);
  fill_more(sample, entry, size, context);

  const Motion unmoved(size);
  change_boxes(sample, schema_.fields.size(), [&](const Box& box) { return unmoved.move(box); });
  std::vector<size_t> all(schema_.fields.size());
  std::iota(all.begin(), all.end(), 0);
  move_annotations(fitting.instructions(), sample, all.size(), all);
}

Tensor ObjectSource::labels_of(const Entry& entry) const {
  return int64_column(std::ssize(entry.objects),
                      [&](int64_t i) { return labels_.of_category.at(entry.objects[i].category); });
}

Tensor ObjectSource::keypoints_of(const Entry& entry, Point scale) const {
  Tensor points = Tensor::allocate(DType::float32, {std::ssize(entry.objects), points_, 3});
  std::fill_n(points.as<float>(), points.shape.elements(), 0.0F);
  const std::array factors = {scale.x, scale.y, 1.0};
  auto* next = points.as<float>();
  for (const CocoObject& object : entry.objects) {
    for (size_t i = 0; i < object.keypoints.size; ++i) {
      next[i] = static_cast<float>(file_.keypoints[object.keypoints.first + i] * factors[i % 3]);
    }
    next += points_ * 3;
  }
  return points;
}

Tensor ObjectSource::empty_masks(const Entry& entry, Size size, BufferPool& buffers) {
  const int64_t count = std::ssize(entry.objects);
  if (count * size.area() > kMostMaskBytes) {
    fail(ErrorKind::decode, "{} masks of {}x{} pixels are over the limit of {} bytes.", count,
         size.width, size.height, with_commas(kMostMaskBytes));
  }
  Tensor masks = buffers.lease(DType::uint8, {count, size.height, size.width});
  std::fill_n(masks.as<uint8_t>(), masks.size_in_bytes(), 0);
  return masks;
}

}  // namespace stoker
