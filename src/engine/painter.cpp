#include "engine/painter.h"

#include <algorithm>

#include "base/system.h"
#include "program/planner.h"

namespace stoker {
namespace {

// Enough to interleave, and few enough that their renderers' memory stays in cache.
constexpr size_t kFilesAtOnce = 8;

Rect enclosing(Rect a, Rect b) {
  const int x = std::min(a.x, b.x);
  const int y = std::min(a.y, b.y);
  return {x, y, std::max(a.right(), b.right()) - x, std::max(a.bottom(), b.bottom()) - y};
}

int64_t output_bytes(const Program& program) {
  const ImageType& type = program.output();
  return type.size.area() * type.channels * static_cast<int64_t>(size_of(type.dtype));
}

}  // namespace

struct Painter::Frame {
  const Program* program;
  const DecodeOptions* options;
  const EncodedFrame* encoded;  // or else
  ImageView pixels;
  std::byte* destination;
  std::exception_ptr* error;
  std::optional<Plan> plan;
  Renderer* renderer = nullptr;

  bool shares_file_with(const Frame& other) const {
    return other.encoded != nullptr && other.error == error &&
           other.encoded->file.data == encoded->file.data &&
           other.options->color == options->color && other.options->depth == options->depth;
  }

  void plan_with_margin(double margin) {
    plan = plan_decoding(*program, encoded->info, options->color, margin);
  }
};

// Hands each frame of one file its part of the decoded strips, and times the rendering.
class Painter::Fanout final : public RowSink {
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

  std::exception_ptr& error() const { return *frames_.front().error; }

 private:
  std::span<const Frame> frames_;
  Rect decoded_;
  int64_t& nanoseconds_;
};

Painter::Painter(SeekIndexStore* seek_indexes) : decoder_(seek_indexes), renderers_(1) {
  fanouts_.reserve(kFilesAtOnce);
}
Painter::~Painter() = default;

void Painter::add(const Field& field, const FieldSpec& spec, std::byte* destination,
                  std::exception_ptr& error) {
  const bool is_encoded = !field.encoded.empty();
  for (int64_t i = 0, count = frame_count(field, spec.kind); i < count; ++i) {
    frames_.push_back({&*field.program, &spec.decode, is_encoded ? &field.encoded[i] : nullptr,
                       is_encoded ? ImageView{} : frame_view(field, spec.kind, i),
                       destination + i * output_bytes(*field.program), &error});
  }
}

void Painter::paint(Statistics& statistics) {
  if (frames_.empty()) return;
  Stopwatch stopwatch;
  render_nanoseconds_ = 0;
  int64_t bytes_in = 0;
  int64_t bytes_out = 0;
  size_t renderers_used = 0;
  for (size_t next = 0; next < frames_.size();) {
    const Frame& frame = frames_[next];
    const int64_t start = wall_nanoseconds();
    bytes_out += output_bytes(*frame.program);
    try {
      if (frame.encoded != nullptr) {
        bytes_in += static_cast<int64_t>(frame.encoded->file.size_in_bytes());
        next = start_file(next, renderers_used) - 1;
      } else {
        const Program fused = fuse(*frame.program);
        renderers_.front().start(fused, frame.destination);
        renderers_.front().accept(frame.pixels, 0);
      }
    } catch (...) {
      *frame.error = std::current_exception();
    }
    render_nanoseconds_ += wall_nanoseconds() - start;
    if (++next == frames_.size() || jobs_.size() == kFilesAtOnce) {
      decode_started();
      renderers_used = 0;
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

// Plans the frames that share the file of frame `first`, and returns where they end.
size_t Painter::start_file(size_t first, size_t& renderers_used) {
  size_t end = first + 1;
  while (end < frames_.size() && frames_[first].shares_file_with(frames_[end])) ++end;
  const std::span<Frame> frames = std::span(frames_).subspan(first, end - first);
  for (Frame& frame : frames) frame.plan_with_margin(frame.options->reduced_decoding.value_or(0));
  const auto reductions_differ = [](const Frame& a, const Frame& b) {
    return a.plan->decode.reduction != b.plan->decode.reduction;
  };
  if (std::adjacent_find(frames.begin(), frames.end(), reductions_differ) != frames.end()) {
    for (Frame& frame : frames) frame.plan_with_margin(0);
  }
  DecodeRequest request = frames.front().plan->decode;
  for (Frame& frame : frames) {
    request.crop = enclosing(request.crop, frame.plan->decode.crop);
    // Renderer 0 is kept for pictures that need no decoding.
    if (++renderers_used == renderers_.size()) renderers_.emplace_back();
    frame.renderer = &renderers_[renderers_used];
    frame.renderer->start(frame.plan->program, frame.destination);
  }
  const EncodedFrame& encoded = *frames.front().encoded;
  jobs_.push_back({encoded.file.bytes(), encoded.info, request,
                   &fanouts_.emplace_back(frames, request.crop, render_nanoseconds_)});
  return end;
}

void Painter::decode_started() {
  if (jobs_.empty()) return;
  decoder_.decode(jobs_);
  for (size_t i = 0; i < jobs_.size(); ++i) {
    if (jobs_[i].error && !fanouts_[i].error()) fanouts_[i].error() = jobs_[i].error;
  }
  jobs_.clear();
  fanouts_.clear();
}

}  // namespace stoker
