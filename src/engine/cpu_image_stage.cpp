#include "engine/cpu_image_stage.h"

#include <algorithm>

#include "base/system/system.h"
#include "image/cpu/bands.h"

namespace stoker {
namespace {

Rect enclosing(Rect a, Rect b) {
  const int x = std::min(a.x, b.x);
  const int y = std::min(a.y, b.y);
  return {x, y, std::max(a.right(), b.right()) - x, std::max(a.bottom(), b.bottom()) - y};
}

}  // namespace

struct CpuImageStage::Frame {
  const Program* program;
  const DecodeOptions* options;
  const Deferred* deferred;
  int64_t number;    // among the deferred value's frames
  ImageView pixels;  // if there is no deferred value
  std::byte* destination;
  std::exception_ptr* error;
  std::optional<Plan> plan;
  Renderer* renderer = nullptr;

  bool shares_file_with(const Frame& other) const {
    return deferred != nullptr && other.deferred == deferred && other.number == number &&
           other.error == error && *other.options == *options;
  }

  void plan_with_margin(double margin) {
    plan = deferred->plan(number, *program, *options, margin);
  }
};

// Hands each frame of one file its part of the decoded strips, and times the rendering.
class CpuImageStage::Fanout final : public RowSink {
 public:
  Fanout(std::span<const Frame> frames, Rect decoded, int64_t& nanoseconds)
      : frames_(frames), decoded_(decoded), nanoseconds_(nanoseconds) {}

  void accept(const ImageView& strip, int first_row) override {
    const int64_t start = wall_nanoseconds();
    const int strip_top = decoded_.y + first_row;
    for (const Frame& frame : frames_) {
      const Rect crop = frame.plan->decode.crop;
      const int top = std::max(strip_top, crop.y);
      const int bottom = std::min(strip_top + strip.size.height, crop.bottom());
      if (top >= bottom) continue;
      frame.renderer->accept(
          strip.crop({crop.x - decoded_.x, top - strip_top, crop.width, bottom - top}),
          top - crop.y);
    }
    nanoseconds_ += wall_nanoseconds() - start;
  }

 private:
  std::span<const Frame> frames_;
  Rect decoded_;
  int64_t& nanoseconds_;
};

CpuImageStage::CpuImageStage(SeekIndexStore* seek_indexes)
    : decoder_(seek_indexes), renderers_(1) {}
CpuImageStage::~CpuImageStage() = default;

void CpuImageStage::add(const Field& field, const FieldSpec& spec, std::byte* destination,
                        std::exception_ptr& error) {
  for (int64_t i = 0, count = frame_count(field, spec.kind); i < count; ++i) {
    frames_.push_back({&*field.program, &spec.decode, field.deferred.get(), i,
                       field.deferred ? ImageView{} : frame_view(field, spec.kind, i),
                       destination + i * field.program->output().bytes(), &error});
  }
}

void CpuImageStage::run(LoaderStatistics& statistics) {
  if (frames_.empty()) return;
  Stopwatch stopwatch;
  render_nanoseconds_ = 0;
  int64_t bytes_in = 0;
  int64_t bytes_out = 0;
  for (size_t first = 0, end = 0; first < frames_.size(); first = end) {
    const Frame& frame = frames_[first];
    do {
      bytes_out += static_cast<int64_t>(frames_[end++].program->output().bytes());
    } while (end < frames_.size() && frame.shares_file_with(frames_[end]));
    if (*frame.error) continue;
    try {
      if (frame.deferred == nullptr) {
        render_pixels(frame, frame.pixels);
      } else if (frame.program->input().channels > kMaxChannels) {
        render_wide_file(std::span(frames_).subspan(first, end - first));
      } else {
        bytes_in += static_cast<int64_t>(frame.deferred->stored_bytes(frame.number));
        render_file(std::span(frames_).subspan(first, end - first));
      }
    } catch (...) {
      *frame.error = std::current_exception();
    }
  }
  frames_.clear();

  // The two stages alternate strip by strip, which is too often to read the thread's CPU clock.
  const Elapsed total = stopwatch.lap();
  const int64_t wall = bytes_in == 0 ? total.wall : render_nanoseconds_;
  const double share = static_cast<double>(wall) / static_cast<double>(total.wall + 1);
  const auto cpu = bytes_in == 0 ? total.cpu : static_cast<int64_t>(share * total.cpu);
  statistics.add(Stage::transform, {wall, cpu}, bytes_out);
  statistics.add(Stage::decode, {total.wall - wall, total.cpu - cpu}, bytes_in);
}

void CpuImageStage::render_pixels(const Frame& frame, const ImageView& pixels) {
  const int64_t start = wall_nanoseconds();
  render_in_bands(*frame.program, pixels, frame.destination,
                  [this](const Program& program, const ImageView& input, std::byte* output) {
                    const Program fused = fuse(program);
                    renderers_.front().start(fused, output);
                    renderers_.front().accept(input, 0);
                  });
  render_nanoseconds_ += wall_nanoseconds() - start;
}

void CpuImageStage::render_wide_file(std::span<const Frame> frames) {
  const Frame& first = frames.front();
  const ImageType& type = first.program->input();
  const Tensor pixels = Tensor::allocate(DType::uint8, {static_cast<int64_t>(type.bytes())});
  CopyingSink sink(type.view(pixels.data));
  const Plan whole = first.deferred->plan(first.number, Program(type), *first.options, 0);
  first.deferred->decode(first.number, whole.decode, decoder_, sink);
  for (const Frame& frame : frames) render_pixels(frame, type.view(pixels.data));
}

void CpuImageStage::render_file(std::span<Frame> frames) {
  const int64_t start = wall_nanoseconds();
  for (Frame& frame : frames) frame.plan_with_margin(frame.options->reduced_decoding.value_or(0));
  // All views get the size that the most detailed one needs. Doubling a margin halves a reduction.
  const auto reduction_of = [](const Frame& frame) { return frame.plan->decode.reduction; };
  const auto least = reduction_of(*std::ranges::min_element(frames, {}, reduction_of));
  for (Frame& frame : frames) {
    for (double margin = frame.options->reduced_decoding.value_or(0);
         reduction_of(frame) > least;) {
      frame.plan_with_margin(margin *= 2);
    }
  }
  DecodeRequest request = frames.front().plan->decode;
  while (renderers_.size() < frames.size()) renderers_.emplace_back();
  auto renderer = renderers_.begin();
  for (Frame& frame : frames) {
    request.crop = enclosing(request.crop, frame.plan->decode.crop);
    frame.renderer = &*renderer++;
    frame.renderer->start(frame.plan->program, frame.destination);
  }
  render_nanoseconds_ += wall_nanoseconds() - start;

  Fanout fanout(frames, request.crop, render_nanoseconds_);
  frames.front().deferred->decode(frames.front().number, request, decoder_, fanout);
}

}  // namespace stoker
