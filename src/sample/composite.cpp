#include "sample/composite.h"

#include "base/fail.h"
#include "image/cpu/renderer.h"
#include "image/cpu/rows.h"

namespace stoker {
namespace {

ImageView view_of_new_image(const ImageType& type, Tensor& memory) {
  memory = Tensor::allocate(DType::uint8, {static_cast<int64_t>(type.bytes())});
  return type.view(memory.data);
}

class Composite final : public Deferred {
 public:
  Composite(Size size, std::vector<Tile> tiles, const PerChannel& background)
      : tiles_(std::move(tiles)),
        type_(tiles_.front().image.program->output()),
        background_(background) {
    type_.size = size;
    for (const Tile& tile : tiles_) {
      const ImageType& own = tile.image.program->output();
      if (rendered_dtype(tile.image, tile.spec->kind) == type_.dtype &&
          own.channels == type_.channels && own.channels <= kMaxChannels &&
          frame_count(tile.image, tile.spec->kind) == frames()) {
        continue;
      }
      fail(ErrorKind::shape,
           "{}: its '{}' cannot be a tile. Tiles must agree in dtype, frames and channels, of "
           "which they may have {}, and masks must be uint8 or uint16.",
           tile.name, tile.spec->name, kMaxChannels);
    }
  }

  int64_t frames() const override {
    return frame_count(tiles_.front().image, tiles_.front().spec->kind);
  }
  size_t stored_bytes(int64_t /*frame*/) const override { return type_.bytes(); }

  Program open(const DecodeOptions& /*options*/) override {
    Program program(type_);
    program.set_layout(tiles_.front().image.program->layout());
    return program;
  }

  Plan plan(int64_t /*frame*/, const Program& program, const DecodeOptions& options,
            double /*reduction_margin*/) const override {
    return plan_decoding(program, {}, options.color, 0);
  }

  void decode(int64_t frame, const DecodeRequest& request, Decoder& decoder,
              RowSink& sink) const override {
    ImageType type = type_;
    type.size = request.crop.size();
    Tensor memory;
    const ImageView canvas = view_of_new_image(type, memory);
    fill_image(canvas, background_);
    for (const Tile& tile : tiles_) {
      const Rect shown = intersection(tile.area, request.crop);
      if (shown.width <= 0 || shown.height <= 0) continue;
      const auto relative_to = [&](Rect area) {
        return Rect{shown.x - area.x, shown.y - area.y, shown.width, shown.height};
      };
      naming_errors([&] { return "its tile from " + tile.name; },
                    [&] {
                      render(tile, frame, relative_to(tile.area), decoder,
                             canvas.crop(relative_to(request.crop)));
                    });
    }
    sink.accept(canvas, 0);
  }

 private:
  static void render(const Tile& tile, int64_t frame, Rect part, Decoder& decoder,
                     const ImageView& place) {
    Program program = *tile.image.program;
    program.crop(part);
    program.set_layout(Layout::nhwc);
    const Deferred* deferred = tile.image.deferred.get();
    const DecodeOptions& options = tile.spec->decode;
    const Plan plan = deferred != nullptr ? deferred->plan(frame, program, options,
                                                           options.reduced_decoding.value_or(0))
                                          : plan_decoding(program, {}, options.color, 0);
    Tensor memory;
    const ImageView pixels = view_of_new_image(program.output(), memory);
    Renderer renderer;
    renderer.start(plan.program, pixels.data);
    if (deferred != nullptr) {
      deferred->decode(frame, plan.decode, decoder, renderer);
    } else {
      renderer.accept(frame_view(tile.image, tile.spec->kind, frame).crop(plan.decode.crop), 0);
    }
    copy_image(pixels, place);
  }

  std::vector<Tile> tiles_;
  ImageType type_;
  PerChannel background_;
};

}  // namespace

Tile::Tile(Sample& sample, size_t field, int x, int y, std::string name)
    : spec(&sample.schema->fields[field]), name(std::move(name)) {
  const Size size = sample.program(field).size();
  area = {x, y, size.width, size.height};
  image = sample.fields[field];
}

Field composite_of(Size size, std::vector<Tile> tiles, const PerChannel& background) {
  return {.deferred = std::make_shared<Composite>(size, std::move(tiles), background)};
}

}  // namespace stoker
