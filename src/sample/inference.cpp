#include "sample/inference.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/elements.h"
#include "base/fail.h"
#include "base/lists.h"
#include "image/codec/formats.h"

namespace stoker {
namespace {

using Words = std::initializer_list<std::string_view>;
using Content = FieldExample::Content;

// "gtSeg_2.png" has the words "gt", "seg" and "png".
bool has_word(std::string_view name, Words words) {
  const auto is_letter = [&](size_t i) { return std::isalpha(static_cast<uint8_t>(name[i])) != 0; };
  const auto is_upper = [&](size_t i) { return std::isupper(static_cast<uint8_t>(name[i])) != 0; };
  for (size_t begin = 0, end = 0; begin < name.size(); begin = end) {
    end = begin + 1;
    if (!is_letter(begin)) continue;
    while (end < name.size() && is_letter(end) && (!is_upper(end) || is_upper(end - 1))) ++end;
    if (is_among(lower_case(name.substr(begin, end - begin)), words)) return true;
  }
  return false;
}

// "image_embedding" was computed from an image, and is not one.
bool is_named_image(std::string_view name) {
  return (name.find("image") != std::string::npos || name.starts_with("img")) &&
         !has_word(name, {"emb", "embed", "embeds", "embedding", "embeddings", "feat", "feats",
                          "feature", "features", "latent", "latents", "logits", "tokens"});
}

// A tar member is named like a file, as in "mask.png" and "boxes.npy".
std::string_view without_ending(std::string_view name) { return name.substr(0, name.find('.')); }

// These describe the whole image, even where their length equals the number of boxes.
bool is_named_per_image(std::string_view name) {
  return is_among(without_ending(name), {"image_id", "img_id", "size", "image_size", "img_size",
                                         "orig_size", "original_size", "img_shape", "ori_shape"});
}

// These name a mask in segmentation, and something else in other tasks.
bool is_named_target(std::string_view name) {
  return has_word(name, {"label", "labels"}) ||
         is_among(lower_case(without_ending(name)), {"target", "targets", "annotation", "gt"});
}

bool is_channel_count(int64_t extent) { return extent == 1 || extent == 3 || extent == 4; }

int rank_of(const FieldExample& example) {
  return example.type.shape ? example.type.shape->rank() : -1;
}

bool is_encoded(const FieldExample& example) {
  return example.content == Content::image_file ||
         (example.content == Content::image && !example.type.dtype);
}

bool can_hold_pixels(const FieldExample& example, int most_axes = 3) {
  if (is_encoded(example)) return true;
  const int rank = rank_of(example);
  const bool is_complex =
      example.type.dtype == DType::complex64 || example.type.dtype == DType::complex128;
  return rank >= 2 && rank <= most_axes && !is_complex && example.type.shape->elements() != 0;
}

// Only a name makes real numbers an image: (frames, joints, 3) has an image's shape.
bool is_image_by_itself(const FieldExample& example) {
  const std::string& name = example.name;
  if (example.content == Content::text || is_named_mask(name)) return false;
  if (example.content == Content::image) return true;
  if (example.content == Content::image_file) return is_named_image(name);
  // The first file may be damaged. Other bytes, such as "image/format", are not images.
  if (example.content == Content::bytes) return is_among(name, {"image", "images", "img"});
  if (!example.type.shape) return name == "image";
  if (!can_hold_pixels(example)) return false;
  const Shape& shape = *example.type.shape;
  if (is_named_image(name)) {
    const bool may_be_planes =
        shape[2] > kMaxChannels && shape[1] == shape[2] && shape[0] != shape[1];
    return !may_be_planes || has_planar_shape(shape);
  }
  return example.type.dtype == DType::uint8 && shape.rank() == 3 && is_channel_count(shape[2]);
}

bool is_clip_by_itself(const FieldExample& example) {
  return example.name == "clip" && rank_of(example) == 4 && example.type.extent(-1) <= kMaxChannels;
}

// A field beside the sample's first image, which annotations follow.
class Companion {
 public:
  Companion(const FieldExample& example, const FieldExample& image)
      : example_(example), image_(image), name_(example.name), stem_(without_ending(name_)) {}

  std::optional<FieldKind> kind() const {
    if (is_mask()) return FieldKind::mask;
    // Colours under such a name may be a mask's or an image's.
    if (has_colors() && has_word(name_, {"label", "labels", "annotation"})) return std::nullopt;
    if (is_another_image()) return FieldKind::image;
    if (is_clip_by_itself(example_)) return FieldKind::clip;
    if (stem_ == "boxes" && has_rows_of({4}) && rank_of(example_) <= 2) return FieldKind::boxes;
    if (stem_ == "keypoints" && has_rows_of({2, 3})) return FieldKind::keypoints;
    return std::nullopt;
  }

 private:
  bool has_rows_of(std::initializer_list<int64_t> widths) const {
    if (example_.content != Content::numbers) return false;
    if (!example_.type.shape || example_.type.shape->elements() == 0) return true;
    const int64_t width = example_.type.extent(-1);
    return rank_of(example_) >= 2 && is_among(width, widths);
  }

  bool has_size_of_image() const {
    if (!example_.type.shape || rank_of(image_) < 2) return is_encoded(example_);
    const Shape& image = *image_.type.shape;
    const int first = image.rank() == 4 || has_planar_shape(image) ? 1 : 0;
    const Size size{static_cast<int>(image[first + 1]), static_cast<int>(image[first])};
    return may_be_raster(name_, *example_.type.shape, size);
  }

  bool has_colors() const {
    if (rank_of(example_) != 3) return false;
    const int64_t channels = example_.type.extent(has_planar_shape(*example_.type.shape) ? 0 : 2);
    return channels == 3 || channels == 4;
  }

  // As the clean image is beside a noisy one.
  bool is_twin() const {
    return has_colors() && example_.type == image_.type && !has_word(name_, {"mask", "masks"});
  }

  bool is_mask() const {
    if (example_.content == Content::text || example_.content == Content::bytes) return false;
    const bool is_plain_name =
        is_among(lower_case(stem_), {"mask", "masks", "seg", "segmentation"});
    if (!example_.type.shape && !is_encoded(example_)) return is_plain_name;
    // An image with no objects has an empty stack of masks.
    if (is_plain_name)
      return is_encoded(example_) || rank_of(example_) == 2 || rank_of(example_) == 3;
    if (!can_hold_pixels(example_) || example_.content == Content::image_file) return false;
    if (is_named_mask(name_)) return is_encoded(example_) || has_size_of_image();
    return is_named_target(name_) && has_size_of_image() && !has_colors();
  }

  // One channel beside an image is more often a mask or a depth map than an image.
  bool is_another_image() const {
    if (is_named_target(name_) && is_twin()) return true;
    if (!is_image_by_itself(example_)) return false;
    return example_.content != Content::numbers || is_named_image(name_) || has_colors();
  }

  const FieldExample& example_;
  const FieldExample& image_;
  const std::string& name_;
  std::string_view stem_;
};

FieldKind plain_kind(const FieldExample& example) {
  if (example.content == Content::text) return FieldKind::text;
  if (example.content != Content::numbers) return FieldKind::bytes;
  return example.name == "label" ? FieldKind::label : FieldKind::array;
}

// The first field that is known to be an image, or else the likeliest.
std::optional<size_t> leading_image(std::span<const FieldExample> examples,
                                    std::span<const std::optional<FieldKind>> stated) {
  std::optional<size_t> unnamed;
  for (size_t i = 0; i < examples.size(); ++i) {
    if (stated[i] && traits_of(*stated[i]).is_image) return i;
  }
  for (size_t i = 0; i < examples.size(); ++i) {
    const FieldExample& example = examples[i];
    if (stated[i] || !(is_image_by_itself(example) || is_clip_by_itself(example))) continue;
    if (is_named_image(example.name) && !is_named_target(example.name)) return i;
    if (!unnamed) unnamed = i;
  }
  return unnamed;
}

// A field with another number of rows than the example has boxes does not describe them.
void rule_out_per_object(std::span<const FieldExample> examples, std::span<FieldSpec> fields) {
  const std::optional<size_t> boxes = position_of(FieldKind::boxes, fields, &FieldSpec::kind);
  if (!boxes) return;
  const int64_t count = examples[*boxes].type.extent(0);
  for (size_t i = 0; i < fields.size(); ++i) {
    const int64_t rows = examples[i].type.extent(0);
    const bool differs = rows >= 0 && count >= 0 && rows != count;
    const bool is_plain = fields[i].kind == FieldKind::array || fields[i].kind == FieldKind::label;
    if (is_plain && (rank_of(examples[i]) == 0 || is_named_per_image(fields[i].name) ||
                     (differs && !is_named_per_object(fields[i].name)))) {
      fields[i].per_object = false;
    }
  }
}

}  // namespace

FieldExample FieldExample::of_bytes(std::string name, std::span<const uint8_t> bytes) {
  if (!has_image_signature(bytes)) return {std::move(name), Content::bytes};
  try {
    const ImageInfo info = probe(bytes);
    return {.name = std::move(name),
            .content = Content::image_file,
            .type = {.shape = Shape{info.size.height, info.size.width}},
            .is_lossy = info.is_lossy};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::decode) throw;
    // Reading the field then names the plug-in that is missing. Two bytes are too weak a sign.
    const bool is_bare_jpeg_xl = holds_at(bytes, 0, "\xFF\x0A");
    const bool may_lack_plug_in =
        identify(bytes) == Format::other &&
        (!is_bare_jpeg_xl || name.find("image") != std::string::npos || name.ends_with("jxl"));
    return {std::move(name), may_lack_plug_in ? Content::image_file : Content::bytes};
  }
}

void KindChoices::declare(Parameters& parameters) {
  parameters.optional("kinds", *this, "By field, the kinds that are not to be guessed.");
}

std::optional<FieldKind> KindChoices::find(std::string_view name) const {
  const auto found = std::ranges::find(by_name, name, &std::pair<std::string, FieldKind>::first);
  return found != by_name.end() ? std::optional(found->second) : std::nullopt;
}

bool Argument<KindChoices>::parse(const Value& value, KindChoices& target) {
  target.by_name.clear();
  if (value.dict() == nullptr) return value.is_null();
  return std::all_of(value.dict()->begin(), value.dict()->end(), [&](const auto& entry) {
    return Argument<FieldKind>::parse(entry.second,
                                      target.by_name.emplace_back(entry.first, FieldKind{}).second);
  });
}

Value Argument<KindChoices>::dump(const KindChoices& source) {
  Dict kinds;
  for (const auto& [name, kind] : source.by_name)
    kinds.emplace_back(name, std::string(name_of(kind)));
  return kinds.empty() ? Value() : Value(kinds);
}

std::vector<FieldSpec> infer_fields(std::span<const FieldExample> examples,
                                    const KindChoices& kinds, std::string_view owner) {
  Schema schema;
  std::vector<std::optional<FieldKind>> stated;
  for (const FieldExample& example : examples) {
    const std::optional<FieldKind> chosen = kinds.find(example.name);
    stated.push_back(chosen ? chosen : example.kind);
    schema.add({.name = example.name, .origin = chosen ? KindOrigin::user : KindOrigin::source},
               owner);
  }
  for (const auto& entry : kinds.by_name)
    schema.require(entry.first, fmt::format("{}: kinds", owner));

  const std::optional<size_t> image = leading_image(examples, stated);
  for (size_t i = 0; i < examples.size(); ++i) {
    std::optional<FieldKind> kind = stated[i];
    if (!kind && i == image) {
      kind = is_clip_by_itself(examples[i]) ? FieldKind::clip : FieldKind::image;
    } else if (!kind && image) {
      kind = Companion(examples[i], examples[*image]).kind();
    }
    if (kind == FieldKind::mask && !stated[i] && examples[i].is_lossy) {
      refuse_lossy_mask(
          owner, examples[i].name,
          fmt::format(" To keep its grey values, pass kinds={{'{}': 'mask'}}.", examples[i].name));
    }
    schema.fields[i].kind = kind.value_or(plain_kind(examples[i]));
    if (!kind) schema.fields[i].origin = KindOrigin::guess;
  }
  rule_out_per_object(examples, schema.fields);
  return schema.fields;
}

void refuse_lossy_mask(std::string_view place, std::string_view field, std::string_view remedy) {
  fail(ErrorKind::argument,
       "{}: the mask '{}' was saved with lossy compression, as JPEG files are, which adds false "
       "labels along every edge. Read such files with image_pairs(..., palette=[0, 255]), which "
       "gives each pixel the nearest entry, or threshold them in a function.{}",
       place, field, remedy);
}

bool is_named_mask(std::string_view name) {
  return has_word(name, {"mask", "masks", "seg", "segs", "segm", "segmap", "segmentation",
                         "segmentations", "trimap"});
}

bool has_planar_shape(const Shape& shape) {
  if (shape.rank() != 3) return false;
  // For a number of channels that is not a colour image's, only the proportions can tell.
  const bool has_few_bands =
      shape[0] <= kMaxChannels && 2 * shape[0] <= std::min(shape[1], shape[2]);
  return is_channel_count(shape[0]) ? shape[2] > 4 : has_few_bands && shape[2] > kMaxChannels;
}

bool is_named_per_object(std::string_view name) {
  return is_among(without_ending(name),
                  {"labels", "class_labels", "cls", "classes", "class_id", "class_ids", "category",
                   "categories", "category_id", "category_ids", "masks", "keypoints", "area",
                   "iscrowd", "difficult"});
}

bool may_be_coordinates(std::string_view name, const Shape& shape) {
  if (has_word(name, {"xmin", "xmax", "ymin", "ymax"})) return true;
  if (shape.rank() == 0) return false;
  const int64_t width = shape[shape.rank() - 1];
  if (shape.rank() >= 2 && (width == 2 || width == 4 || (width == 3 && shape.rank() == 3))) {
    return true;
  }
  return width >= 2 &&
         !has_word(name, {"label", "labels", "class", "classes", "score", "scores"}) &&
         has_word(name, {"box",      "boxes",   "bbox",     "bboxes",      "rect",     "rects",
                         "roi",      "rois",    "point",    "points",      "keypoint", "keypoints",
                         "kps",      "kpts",    "landmark", "landmarks",   "joints",   "polygon",
                         "polygons", "corners", "coords",   "coordinates", "pts",      "xy",
                         "xyxy",     "obb",     "quad",     "quads",       "center",   "centre",
                         "centroid", "xywh"});
}

bool looks_like_positions(std::string_view name, const Tensor& values, Size image) {
  const Shape& shape = values.shape;
  const bool is_complex = values.dtype == DType::complex64 || values.dtype == DType::complex128;
  if (shape.rank() < 1 || shape.rank() > 2 || shape.elements() == 0 || is_complex) return false;
  const int64_t width = shape[shape.rank() - 1];
  // Among many rows of four attributes, one would look like a box by chance.
  const bool may_be_one_box = width == 4 && (is_named_target(name) || name == "y");
  if (shape.rank() == 1 ? !may_be_one_box : width != 3 && width != 5 && width != 6) return false;

  std::array<double, 6> row{};
  const auto is_point = [&](size_t i) {
    return row[i] >= 0 && row[i] <= image.width && row[i + 1] >= 0 && row[i + 1] <= image.height;
  };
  const auto is_box = [&](size_t i) { return is_point(i) && is_point(i + 2); };
  const auto is_class = [&](size_t i) { return row[i] >= 0 && row[i] == std::floor(row[i]); };
  bool has_pixels = false;
  for (int64_t first = 0; first < shape.elements(); first += width) {
    for (int64_t i = 0; i < width; ++i) row[i] = number_in(element_at(values, first + i));
    if (std::ranges::all_of(row, [](double value) { return value == 0; })) continue;  // padding
    if (width == 3) {
      if (!is_point(0) || row[2] < 0 || (row[2] > 1 && row[2] != 2)) return false;
      has_pixels |= row[0] > 2 && row[1] > 2;
      continue;
    }
    const bool has_corners = is_box(0) && row[2] > row[0] + 1 && row[3] > row[1] + 1;
    // YOLO's rows are (class, x, y, width, height) in fractions, perhaps after the image's number.
    const auto at = static_cast<size_t>(width - 4);
    const bool follows_class =
        width > 4 && is_class(at - 1) && is_box(at) && row[at + 2] > 0 && row[at + 3] > 0;
    const bool precedes_class = width > 4 && is_class(4) && is_box(0) && row[2] > 0 && row[3] > 0;
    if (!has_corners && !follows_class && !precedes_class) return false;
    has_pixels |= !std::ranges::all_of(row, [](double value) { return value == 0 || value == 1; });
  }
  return has_pixels;
}

bool may_be_raster(std::string_view name, const Shape& shape, Size image) {
  const bool is_named_raster =
      is_named_mask(name) ||
      has_word(name, {"map", "maps", "heatmap", "heatmaps", "depth", "flow", "density"});
  // Under another name, a small square is more likely a matrix.
  const int64_t smallest_side = is_named_raster ? 2 : image.width == image.height ? 16 : 5;
  for (int axis = 0; axis + 1 < shape.rank(); ++axis) {
    const int64_t height = shape[axis];
    const int64_t width = shape[axis + 1];
    if (height == image.height && width == image.width) return true;
    if (std::min(height, width) >= smallest_side && image.area() > 0 &&
        height * image.width == width * image.height &&
        (height % image.height == 0 || image.height % height == 0)) {
      return true;
    }
  }
  return false;
}

}  // namespace stoker
