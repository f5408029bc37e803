// The renderer takes strips from the decoder while they are still in cache, so that the full-size
// image usually never exists. It splits a program into three parts:
// - The head runs on each strip: a crop, followed by a resize, the Writer or a plain copy.
// - The body runs as passes over whole images, which at a model's input size stay in cache.
// - The tail is the last conversion, the layout and any plain fills, which the Writer does.
#include "image/cpu/renderer.h"

#include <array>

#include "image/cpu/passes.h"
#include "image/cpu/reference.h"
#include "image/cpu/resampler.h"
#include "image/cpu/rows.h"
#include "image/cpu/writer.h"

namespace stoker {

struct Renderer::State {
  enum class Head : uint8_t { write, resample, gather };

  void start(const Program& program, std::byte* result);
  void accept(const ImageView& strip, int first_row);
  void split_off_tail(const Program& program);
  ImageView place_for(const ImageType& type, bool is_last, const std::byte* in_use);
  size_t run_instructions(std::span<const Instruction> instructions, const ImageView& in,
                          const ImageView& out);
  void run_body(ImageView image);
  void paint_tail() const;

  std::byte* destination = nullptr;
  Rect window;  // of the input
  Head head = Head::write;
  ImageType head_type;
  ImageView head_result;
  std::span<const Instruction> body;
  std::span<const Instruction> final_paints;
  bool needs_writer = false;  // if false, the last instruction writes to the destination

  Resampler resampler;
  Resampler later_resampler;
  Writer writer;
  Writer converter;
  std::array<Scratch, 2> images;
  Scratch image_memory;
  Scratch row_memory;
};

void Renderer::State::split_off_tail(const Program& program) {
  size_t end = body.size();
  for (; end > 0; --end) {
    const auto* paint = std::get_if<Paint>(&body[end - 1].primitive);
    if (paint == nullptr || !paint->is_plain()) break;
  }
  final_paints = body.subspan(end);
  body = body.first(end);

  ImageType written = program.output();
  const Convert* convert = body.empty() ? nullptr : std::get_if<Convert>(&body.back().primitive);
  if (convert != nullptr && Writer::can_convert(body.back().input.dtype, convert->dtype)) {
    written = body.back().input;
    body = body.first(end - 1);
  } else {
    convert = nullptr;
  }
  needs_writer = convert != nullptr || (program.layout() == Layout::nchw && written.channels > 1);
  writer.start(written, convert, program.layout(), destination, true);
}

void Renderer::State::start(const Program& program, std::byte* result) {
  destination = result;
  body = program.instructions();
  window = Rect::whole(program.input().size);
  if (!body.empty() && std::holds_alternative<Crop>(body.front().primitive)) {
    window = std::get<Crop>(body.front().primitive).area;
    body = body.subspan(1);
  }
  split_off_tail(program);
  head = body.empty() ? Head::write : Head::gather;
  if (body.empty()) return;

  const Instruction& first = body.front();
  head_type = first.input;
  if (const auto* resample = std::get_if<Resample>(&first.primitive)) {
    const bool is_last = body.size() == 1;
    head_result = place_for(first.output, is_last, nullptr);
    if (resampler.start(*resample, first.input, head_result,
                        is_last && needs_writer ? &writer : nullptr)) {
      head = Head::resample;
      body = body.subspan(1);
    }
  }
}

void Renderer::State::accept(const ImageView& strip, int first_row) {
  if (first_row == 0) resampler.rewind();
  const Rect part = intersection(window, {0, first_row, strip.size.width, strip.size.height});
  if (part.size().area() == 0) return;
  const ImageView rows = strip.crop({part.x, part.y - first_row, part.width, part.height});
  const int row = part.y - window.y;
  if (head == Head::write) {
    writer.write(rows, row);
  } else if (head == Head::resample) {
    resampler.accept(rows, row);
  } else if (part == window) {
    head_result = rows;
  } else {
    head_result = place_for(head_type, false, nullptr);
    copy_image(rows, head_result.crop({0, row, part.width, part.height}));
  }
  if (part.bottom() < window.bottom()) return;
  if (head == Head::gather || (head == Head::resample && !body.empty())) run_body(head_result);
  writer.finish();
  paint_tail();
}

ImageView Renderer::State::place_for(const ImageType& type, bool is_last, const std::byte* in_use) {
  if (is_last && !needs_writer) return type.view(destination);
  return type.view(images[images[0].holds(in_use) ? 1 : 0].reserve(type.bytes()));
}

// Runs the first instruction and any that merge into it. Returns how many, or 0 without a kernel.
size_t Renderer::State::run_instructions(std::span<const Instruction> instructions,
                                         const ImageView& in, const ImageView& out) {
  const Instruction& instruction = instructions.front();
  const Pass pass{instruction.input, in, out, image_memory, row_memory};
  return std::visit(
      [&]<class Kind>(const Kind& primitive) -> size_t {
        if constexpr (std::is_same_v<Kind, Tone>) {
          return run_tones(instructions, pass);
        } else if constexpr (std::is_same_v<Kind, Crop>) {
          copy_image(in.crop(primitive.area), out);
        } else if constexpr (std::is_same_v<Kind, Resample>) {
          if (!later_resampler.start(primitive, instruction.input, out, nullptr)) return 0;
          later_resampler.accept(in, 0);
        } else if constexpr (std::is_same_v<Kind, Convert>) {
          if (!Writer::can_convert(in.dtype, out.dtype)) return 0;
          converter.start(instruction.input, &primitive, Layout::nhwc, out.data, false);
          converter.write(in, 0);
        } else if (!run_pass(primitive, pass)) {
          return 0;
        }
        return 1;
      },
      instruction.primitive);
}

void Renderer::State::run_body(ImageView image) {
  for (std::span<const Instruction> instructions = body; !instructions.empty();) {
    const ImageView out =
        place_for(instructions.front().output, instructions.size() == 1, image.data);
    const auto* warp = std::get_if<Warp>(&instructions.front().primitive);
    if (warp != nullptr && instructions.size() == 1 && needs_writer &&
        run_pass(*warp, {instructions.front().input, image, out, image_memory, row_memory},
                 &writer)) {
      return;
    }
    const size_t count = run_instructions(instructions, image, out);
    if (count == 0) run_reference_instruction(instructions.front(), image, out.data);
    instructions = instructions.subspan(std::max<size_t>(count, 1));
    image = out;
  }
  if (image.data != destination) writer.write(image, 0);
}

void Renderer::State::paint_tail() const {
  for (const Instruction& instruction : final_paints) {
    const auto& paint = std::get<Paint>(instruction.primitive);
    writer.fill(paint.area, paint.value);
  }
}

Renderer::Renderer() : state_(std::make_unique<State>()) {}
Renderer::~Renderer() = default;

void Renderer::start(const Program& program, std::byte* destination) {
  state_->start(program, destination);
}

void Renderer::accept(const ImageView& strip, int first_row) { state_->accept(strip, first_row); }

}  // namespace stoker
