// The usual implementation pastes four resized images on a canvas of twice the size, and then warps
// that. Here the zoom and the shift are part of each tile's place, so a tile is resized once, and
// only where it shows. A corner that is out of view reads no sample at all.
#include <array>

#include "image/cpu/rows.h"
#include "op/image/geometry/letterboxing.h"
#include "op/multi/partners.h"
#include "sample/annotations.h"
#include "sample/composite.h"

namespace stoker {
namespace {

// On which side of the point where the tiles meet one of them lies.
struct MosaicCorner {
  bool is_left;
  bool is_above;
};

struct Mosaic {
  static constexpr bool kAlways = true;  // `p` is its own, because a lone image must fit too

  Size size{640, 640};
  Interval scale{1, 1};
  Point translate;
  Interval center{0.25, 0.75};
  double min_visibility = 0;
  double probability = 1;
  GrayFill fill;
  Resizing resizing;
  PartnerFields fields;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Joins the image and three others of the data set, with all their objects, as in "
        "YOLOv4.\n\n"
        "Each image is resized to fit within `size`, and touches a random point with one corner. "
        "The whole is then zoomed about the middle and shifted, and `size` is cut from it. With "
        "the chance `1 - p` the image is alone, in the middle, and is zoomed and shifted likewise. "
        "Fields that describe a whole image, such as `path`, stay those of the first.");
    parameters.optional("size", size, "The result's (height, width).", kSide);
    parameters.optional("scale", scale, "The zoom; above 1 enlarges.", between(0.01, 10));
    parameters.optional("translate", translate,
                        "The largest shift, as shares of the width and the height.", between(0, 1));
    parameters.optional("center", center,
                        "Where the four meet before the zoom, as a share of each side.",
                        between(0, 1));
    parameters.optional("min_visibility", min_visibility,
                        "An object is dropped if less than this share of its box shows.",
                        between(0, 1));
    fill.declare(parameters);
    resizing.declare(parameters);
    parameters.optional("p", probability, "The chance of a mosaic, and not of one image.",
                        between(0, 1));
  }

  bool is_random() const {
    return probability > 0 || scale.varies() || translate.x > 0 || translate.y > 0;
  }

  void bind(Binding& binding) { fields.bind(binding, probability > 0 ? 3 : 0, size); }

  void apply(OpContext& context, Sample& sample) const {
    const bool is_mosaic = context.chance(probability);
    const double zoom = draw(context, scale);
    const Point middle{size.width * (0.5 + context.uniform(-translate.x, translate.x)),
                       size.height * (0.5 + context.uniform(-translate.y, translate.y))};
    if (!is_mosaic) {
      const Size tile = tile_size(sample, zoom);
      const auto start = [](double centre, int side) {
        return static_cast<int>(std::floor(centre - side / 2.0));
      };
      return place(
          context, sample,
          {start(middle.x, tile.width), start(middle.y, tile.height), tile.width, tile.height});
    }
    const int x = round_to_even(middle.x + zoom * size.width * (draw(context, center) - 0.5));
    const int y = round_to_even(middle.y + zoom * size.height * (draw(context, center) - 0.5));
    std::vector<MosaicCorner> corners = corners_in_view(x, y);
    draw_to_front(context, corners, 1);

    std::vector<Sample> others;
    others.reserve(corners.size());
    std::vector<Rect> shown;
    for (const MosaicCorner corner : corners) {
      Sample& each =
          shown.empty() ? sample : others.emplace_back(context.services->partner(context));
      const Size tile = tile_size(each, zoom);
      const Rect area{corner.is_left ? x - tile.width : x, corner.is_above ? y - tile.height : y,
                      tile.width, tile.height};
      place(context, each, area);
      fields.render_masks(context, each);
      shown.push_back(intersection(area, Rect::whole(size)));
    }
    if (others.empty()) return;
    for (const size_t mask : fields.class_masks()) join_masks(sample, others, shown, mask);
    for (const size_t image : fields.images()) join_images(context, sample, others, shown, image);
    fields.join_objects(sample, others);
  }

  std::vector<MosaicCorner> corners_in_view(int x, int y) const {
    std::vector<MosaicCorner> corners;
    for (const bool is_above : {true, false}) {
      for (const bool is_left : {true, false}) {
        if ((is_left ? x > 0 : x < size.width) && (is_above ? y > 0 : y < size.height)) {
          corners.push_back({is_left, is_above});
        }
      }
    }
    return corners;
  }

  Size tile_size(Sample& sample, double zoom) const {
    const Size image = sample.program(fields.images().front()).size();
    return scaled_size(image, zoom * fitting_scale(image, size));
  }

  // Gives the sample the result's size, with its image at `area` and the fill around it.
  void place(const OpContext& context, Sample& sample, Rect area) const {
    const Rect frame{-area.x, -area.y, size.width, size.height};
    fields.move(context, sample, [&](Program& image) { resizing.resize(image, area.size()); });
    if (min_visibility > 0) {
      change_boxes(sample, fields.count(), [&](const Box& box) {
        return visibility(box, frame) >= min_visibility ? std::optional(box) : std::nullopt;
      });
    }
    fields.move(context, sample, [&](Program& image) { image.crop(frame, fill.border(image)); });
  }

  static double visibility(const Box& box, Rect frame) {
    const auto share = [](double low, double high, double first, double end) {
      return std::max(0.0, std::min(high, end) - std::max(low, first)) / (high - low);
    };
    return share(box.left, box.right, frame.x, frame.right()) *
           share(box.top, box.bottom, frame.y, frame.bottom());
  }

  void join_images(const OpContext& context, Sample& sample, std::span<Sample> others,
                   std::span<const Rect> shown, size_t field) const {
    const PerChannel background = fill.border(sample.program(field)).fill;
    std::vector<Tile> tiles;
    for (size_t i = 0; i < shown.size(); ++i) {
      if (shown[i].size().area() == 0) continue;
      Sample& each = i == 0 ? sample : others[i - 1];
      each.program(field).crop(shown[i]);
      tiles.emplace_back(each, field, shown[i].x, shown[i].y,
                         context.services->path_of(each.index));
    }
    if (!tiles.empty()) sample.fields[field] = composite_of(size, std::move(tiles), background);
  }

  static void join_masks(Sample& sample, std::span<Sample> others, std::span<const Rect> shown,
                         size_t field) {
    if (!sample.fields[field].has_value()) return;
    const std::vector<ImageView> planes = PartnerFields::writable_planes(sample, field);
    for (size_t i = 0; i < others.size(); ++i) {
      const std::vector<ImageView> sources = PartnerFields::planes_like(sample, others[i], field);
      const Rect area = shown[i + 1];
      for (size_t plane = 0; plane < planes.size() && area.size().area() > 0; ++plane) {
        copy_image(sources[plane].crop(area), planes[plane].crop(area));
      }
    }
  }
};

STOKER_OP(Mosaic);

}  // namespace
}  // namespace stoker
