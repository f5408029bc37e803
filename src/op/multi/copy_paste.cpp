// Simple Copy-Paste (Ghiasi et al., 2021), without the blending that the paper found needless.
#include "base/lists.h"
#include "op/multi/partners.h"
#include "sample/annotations.h"
#include "sample/composite.h"

namespace stoker {
namespace {

// The smallest rectangle around the pixels that are not zero, which has no area if there are none.
Rect extent_of(const ImageView& mask) {
  const auto is_set = [](uint8_t byte) { return byte != 0; };
  const auto pixel = static_cast<int>(mask.pixel_bytes());
  int left = mask.size.width;
  int top = mask.size.height;
  int right = 0;
  int bottom = 0;
  for (int y = 0; y < mask.size.height; ++y) {
    const std::span row(mask.row<uint8_t>(y), mask.row_bytes());
    // Most rows are empty, and memcmp finds that far sooner than a search does.
    if (row[0] == 0 && std::memcmp(row.data(), row.data() + 1, row.size() - 1) == 0) continue;
    const auto first = std::find_if(row.begin(), row.end(), is_set) - row.begin();
    const auto last = row.rend() - std::find_if(row.rbegin(), row.rend(), is_set) - 1;
    left = std::min(left, static_cast<int>(first) / pixel);
    right = std::max(right, static_cast<int>(last) / pixel + 1);
    top = std::min(top, y);
    bottom = y + 1;
  }
  return right > 0 ? Rect{left, top, right - left, bottom - top} : Rect{};
}

// Sets each pixel of `stencil` that `mask` has set.
void add_to_stencil(const ImageView& mask, const ImageView& stencil) {
  const ptrdiff_t pixel = mask.pixel_bytes();
  const int width = mask.size.width;
  for (int y = 0; y < mask.size.height; ++y) {
    const auto* from = mask.row<uint8_t>(y);
    auto* to = stencil.row<uint8_t>(y);
    if (pixel == 1) {
      for (int x = 0; x < width; ++x) to[x] |= from[x];
    } else {
      for (ptrdiff_t i = 0; i < width * pixel; ++i) to[i / pixel] |= from[i];
    }
  }
}

// Clears the pixels of `mask` under the stencil, and returns whether any were set.
bool erase_under(const ImageView& stencil, const ImageView& mask) {
  const ptrdiff_t pixel = mask.pixel_bytes();
  const int width = mask.size.width;
  uint8_t erased = 0;
  const auto erase = [&](uint8_t cover, uint8_t& value) {
    const uint8_t covered = cover != 0 ? value : 0;
    erased |= covered;
    value ^= covered;
  };
  for (int y = 0; y < mask.size.height; ++y) {
    const auto* cover = stencil.row<uint8_t>(y);
    auto* values = mask.row<uint8_t>(y);
    if (pixel == 1) {
      for (int x = 0; x < width; ++x) erase(cover[x], values[x]);
    } else {
      for (ptrdiff_t i = 0; i < width * pixel; ++i) erase(cover[i / pixel], values[i]);
    }
  }
  return erased != 0;
}

struct CopyPaste {
  double share = 0.5;
  PartnerFields fields;
  size_t boxes = 0;
  size_t masks = 0;
  std::optional<size_t> crowds;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Pastes some objects of another image of the data set, cut out by their masks.\n\n"
        "The other image has been through the earlier ops, with draws of its own. If its size "
        "differs, it is laid at a random place. Objects that get covered lose those pixels, and "
        "get the box of what is left or are dropped. A covered keypoint's visibility becomes 1. "
        "Crowds are not pasted.");
    parameters.optional("share", share, "The chance of each object to be pasted.", between(0, 1));
  }

  void bind(Binding& binding) {
    fields.bind(binding, 1, std::nullopt);
    const std::vector<FieldSpec>& specs = binding.schema.fields;
    const auto found = std::ranges::find_if(specs, [](const FieldSpec& spec) {
      return spec.kind == FieldKind::mask && spec.per_object == true;
    });
    if (found == specs.end() || !binding.schema.first_of(FieldKind::boxes)) {
      fail(ErrorKind::argument,
           "CopyPaste needs boxes, and a mask for each of them, as the field 'masks' of a data set "
           "with polygons has.");
    }
    boxes = *binding.schema.first_of(FieldKind::boxes);
    masks = binding.read(static_cast<size_t>(found - specs.begin()));
    crowds = binding.schema.find("iscrowd");
    if (crowds) binding.read(*crowds);
  }

  void apply(OpContext& context, Sample& sample) const {
    const Size size = sample.program(fields.images().front()).size();
    Sample other = context.services->partner(context);
    const std::vector<Rect> extents = choose_objects(context, other, size);
    if (extents.empty()) return;

    const Rect area = enclosing(extents);
    Tensor cut_out = Tensor::allocate(DType::uint8, {area.height, area.width});
    std::memset(cut_out.data, 0, cut_out.size_in_bytes());
    const ImageView stencil = ImageView::dense(cut_out.data, area.size(), 1, DType::uint8);
    const std::vector<ImageView> pasted = PartnerFields::planes(other, masks);
    for (size_t i = 0; i < pasted.size(); ++i) {
      const Rect own = extents[i];
      add_to_stencil(pasted[i].crop(own),
                     stencil.crop({own.x - area.x, own.y - area.y, own.width, own.height}));
    }

    fields.render_masks(context, sample);
    cover_objects(sample, stencil, area);
    cover_keypoints(sample, stencil, area);
    for (const size_t field : fields.class_masks()) {
      if (!sample.fields[field].has_value()) continue;
      const std::vector<ImageView> planes = PartnerFields::writable_planes(sample, field);
      const std::vector<ImageView> sources = PartnerFields::planes_like(sample, other, field);
      for (size_t i = 0; i < planes.size(); ++i) {
        copy_through(stencil, sources[i].crop(area), planes[i].crop(area));
      }
    }
    for (const size_t field : fields.images()) {
      other.program(field).crop(area);
      std::vector<Tile> tiles = {
          Tile(sample, field, 0, 0, context.services->path_of(sample.index)),
          Tile(other, field, area.x, area.y, context.services->path_of(other.index))};
      tiles.back().stencil = cut_out;
      sample.fields[field] = composite_of(size, std::move(tiles));
    }
    fields.join_objects(sample, {&other, 1});
  }

  // Leaves `other` with the objects to paste, in a frame of `size`. Returns where each one lies.
  std::vector<Rect> choose_objects(OpContext& context, Sample& other, Size size) const {
    const Tensor is_crowd = crowds ? as_float32(other.fields[*crowds].tensor) : Tensor();
    replace_boxes(other, [&](int64_t object, const Box& box) {
      const bool is_single = is_crowd.data == nullptr || object >= is_crowd.shape.elements() ||
                             is_crowd.as<float>()[object] == 0;
      return context.chance(share) && is_single ? std::optional(box) : std::nullopt;
    });
    const Size own = other.program(fields.images().front()).size();
    const auto start = [&](int excess) {
      return context.integer(std::min(excess, 0), std::max(excess, 0));
    };
    const Rect frame{start(own.width - size.width), start(own.height - size.height), size.width,
                     size.height};
    fields.move(context, other, [&](Program& image) { image.crop(frame); });
    if (other.fields[boxes].tensor.shape[0] == 0) return {};
    fields.render_masks(context, other);
    std::vector<Rect> extents = mapped(PartnerFields::planes(other, masks), extent_of);
    replace_boxes(other, [&](int64_t object, const Box&) { return box_of(extents[object]); });
    std::erase(extents, Rect{});
    return extents;
  }

  void cover_objects(Sample& sample, const ImageView& stencil, Rect area) const {
    if (sample.fields[boxes].tensor.shape[0] == 0) return;
    const std::vector<ImageView> planes = PartnerFields::writable_planes(sample, masks);
    replace_boxes(sample, [&](int64_t object, const Box& box) {
      const bool is_covered = erase_under(stencil, planes[object].crop(area));
      return is_covered ? box_of(extent_of(planes[object])) : std::optional(box);
    });
  }

  void cover_keypoints(Sample& sample, const ImageView& stencil, Rect area) const {
    for (size_t field = 0; field < fields.count(); ++field) {
      Tensor& points = sample.fields[field].tensor;
      if (sample.schema->fields[field].kind != FieldKind::keypoints || points.shape.rank() < 2 ||
          points.shape[points.shape.rank() - 1] != 3) {
        continue;
      }
      points = Tensor::copy_of(points.dtype, points.shape, points.data);
      for (int64_t i = 0; i < points.shape.elements(); i += 3) {
        float* point = points.as<float>() + i;
        const float x = point[0] - static_cast<float>(area.x);
        const float y = point[1] - static_cast<float>(area.y);
        const bool is_inside = x >= 0 && y >= 0 && x < static_cast<float>(area.width) &&
                               y < static_cast<float>(area.height);
        if (is_inside && stencil.row<uint8_t>(static_cast<int>(y))[static_cast<int>(x)] != 0) {
          point[2] = std::min(point[2], 1.0F);
        }
      }
    }
  }

  // As change_boxes(), with each object's number. Further fields of boxes stay as they are.
  void replace_boxes(Sample& sample, const auto& change) const {
    const int64_t count = sample.fields[boxes].tensor.shape[0];
    check_object_rows(sample, fields.count(), count, "");
    int64_t object = 0;
    change_boxes(sample, fields.count(), [&](const Box& box) {
      return object < count ? change(object++, box) : std::optional(box);
    });
  }

  static std::optional<Box> box_of(Rect area) {
    if (area.size().area() == 0) return std::nullopt;
    return Box{1.0 * area.x, 1.0 * area.y, 1.0 * area.right(), 1.0 * area.bottom()};
  }

  static Rect enclosing(const std::vector<Rect>& areas) {
    const int x = std::ranges::min(mapped(areas, &Rect::x));
    const int y = std::ranges::min(mapped(areas, &Rect::y));
    return {x, y, std::ranges::max(mapped(areas, &Rect::right)) - x,
            std::ranges::max(mapped(areas, &Rect::bottom)) - y};
  }
};

STOKER_OP(CopyPaste);

}  // namespace
}  // namespace stoker
