#include "sample/composite.h"

#include <algorithm>

#include "base/fail.h"
#include "image/cpu/renderer.h"
#include "image/cpu/rows.h"

namespace stoker {
namespace {

// What drawing a composite needs. A thread keeps one for each level, since a tile may be a
// composite too, and new memory for each image would cost a page fault every few rows.
struct Workspace {
  Scratch canvas;
  Scratch tile;
  Renderer renderer;
  std::unique_ptr<Workspace> inner;
};

class BorrowedWorkspace {
 public:
  BorrowedWorkspace() : workspace_(idle() ? std::move(idle()) : std::make_unique<Workspace>()) {
    idle() = std::move(workspace_->inner);
  }
  BorrowedWorkspace(const BorrowedWorkspace&) = delete;
  BorrowedWorkspace& operator=(const BorrowedWorkspace&) = delete;
  ~BorrowedWorkspace() {
    workspace_->inner = std::move(idle());
    idle() = std::move(workspace_);
  }

  Workspace& operator*() const { return *workspace_; }

 private:
  static std::unique_ptr<Workspace>& idle() {
    thread_local std::unique_ptr<Workspace> workspace;
    return workspace;
  }

  std::unique_ptr<Workspace> workspace_;
};

// Returns whether the first instruction, after any crop, is a warp with the interpolation `from`.
bool exchange_interpolation(Program& program, Interpolation from, Interpolation to) {
  const std::span<const Instruction> instructions = program.instructions();
  const size_t first =
      !instructions.empty() && std::holds_alternative<Crop>(instructions[0].primitive) ? 1 : 0;
  const auto* warp =
      first < instructions.size() ? std::get_if<Warp>(&instructions[first].primitive) : nullptr;
  if (warp == nullptr || warp->interpolation != from) return false;
  Warp exchanged = *warp;
  exchanged.interpolation = to;
  Program changed(program.input());
  changed.set_layout(program.layout());
  for (size_t i = 0; i < instructions.size(); ++i) {
    changed.append(i == first ? Primitive(exchanged) : instructions[i].primitive);
  }
  program = std::move(changed);
  return true;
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
    // The planner leaves the input of a nearest-neighbour warp whole, so that ties fall as in
    // other libraries. No tie is worth decoding the tiles that do not show.
    Program fused = fuse(program);
    const bool smooths =
        exchange_interpolation(fused, Interpolation::nearest, Interpolation::bilinear);
    Plan plan = plan_decoding(fused, {}, options.color, 0);
    if (smooths)
      exchange_interpolation(plan.program, Interpolation::bilinear, Interpolation::nearest);
    return plan;
  }

  void decode(int64_t frame, const DecodeRequest& request, Decoder& decoder,
              RowSink& sink) const override {
    ImageType type = type_;
    type.size = request.crop.size();
    const BorrowedWorkspace borrowed;
    Workspace& workspace = *borrowed;
    const ImageView canvas = type.view(workspace.canvas.reserve(type.bytes()));
    fill_image(canvas, background_);
    for (const Tile& tile : tiles_) {
      const Rect shown = intersection(tile.area, request.crop);
      if (shown.width <= 0 || shown.height <= 0) continue;
      const auto relative_to = [&](Rect area) {
        return Rect{shown.x - area.x, shown.y - area.y, shown.width, shown.height};
      };
      const Rect part = relative_to(tile.area);
      const ImageView pixels =
          naming_errors([&] { return "its tile from " + tile.name; },
                        [&] { return render(tile, frame, part, decoder, workspace); });
      const ImageView place = canvas.crop(relative_to(request.crop));
      if (tile.stencil.data == nullptr) {
        copy_image(pixels, place);
      } else {
        const auto stencil = ImageView::dense(tile.stencil.data, tile.area.size(), 1, DType::uint8);
        copy_through(stencil.crop(part), pixels, place);
      }
    }
    sink.accept(canvas, 0);
  }

 private:
  static ImageView render(const Tile& tile, int64_t frame, Rect part, Decoder& decoder,
                          Workspace& workspace) {
    Program program = *tile.image.program;
    program.crop(part);
    program.set_layout(Layout::nhwc);
    const Deferred* deferred = tile.image.deferred.get();
    const DecodeOptions& options = tile.spec->decode;
    const Plan plan = deferred != nullptr ? deferred->plan(frame, program, options,
                                                           options.reduced_decoding.value_or(0))
                                          : plan_decoding(program, {}, options.color, 0);
    const ImageType& type = program.output();
    const ImageView pixels = type.view(workspace.tile.reserve(type.bytes()));
    Renderer& renderer = workspace.renderer;
    renderer.start(plan.program, pixels.data);
    if (deferred != nullptr) {
      deferred->decode(frame, plan.decode, decoder, renderer);
    } else {
      renderer.accept(frame_view(tile.image, tile.spec->kind, frame).crop(plan.decode.crop), 0);
    }
    return pixels;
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

void copy_through(const ImageView& stencil, const ImageView& in, const ImageView& out) {
  const ptrdiff_t pixel = in.pixel_bytes();
  const auto is_set = [](uint8_t value) { return value != 0; };
  for (int y = 0; y < in.size.height; ++y) {
    const uint8_t* const row = stencil.row<uint8_t>(y);
    const uint8_t* const end = row + in.size.width;
    for (const uint8_t* first = std::find_if(row, end, is_set); first != end;) {
      const uint8_t* const last = std::find(first, end, 0);
      const ptrdiff_t offset = (first - row) * pixel;
      std::copy_n(in.row(y) + offset, (last - first) * pixel, out.row(y) + offset);
      first = std::find_if(last, end, is_set);
    }
  }
}

Field composite_of(Size size, std::vector<Tile> tiles, const PerChannel& background) {
  return {.deferred = std::make_shared<Composite>(size, std::move(tiles), background)};
}

}  // namespace stoker
