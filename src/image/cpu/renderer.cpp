// The renderer takes strips from the decoder while they are still in cache, so that the full-size
// image usually never exists. It splits a program into three parts:
// - The head runs on each strip: a crop, followed by a resize, the Writer or a plain copy.
// - The body runs as passes over whole images, which at a model's input size stay in cache.
// - The tail is the last conversion, the layout and any fills or pastes, which the Writer does.
#include "image/cpu/renderer.h"

#include "image/cpu/reference.h"
#include "image/cpu/rows.h"

namespace stoker {

void Renderer::split_off_tail(const Program& program) {
  size_t end = body_.size();
  for (; end > 0; --end) {
    const Primitive& primitive = body_[end - 1].primitive;
    const auto* paint = std::get_if<Paint>(&primitive);
    if (paint != nullptr ? !paint->is_plain() : !std::holds_alternative<Paste>(primitive)) break;
  }
  final_paints_ = body_.subspan(end);
  body_ = body_.first(end);

  ImageType written = program.output();
  const Instruction* convert = nullptr;
  if (!body_.empty() && Writer::can_do(body_.back())) {
    convert = &body_.back();
    written = convert->input;
    body_ = body_.first(end - 1);
  }
  needs_writer_ = convert != nullptr || (program.layout() == Layout::nchw && written.channels > 1);
  writer_.start(written, convert, program.layout(), destination_, true);
}

void Renderer::start(const Program& program, std::byte* destination) {
  destination_ = destination;
  body_ = program.instructions();
  window_ = Rect::whole(program.input().size);
  if (!body_.empty() && std::holds_alternative<Crop>(body_.front().primitive)) {
    window_ = std::get<Crop>(body_.front().primitive).area;
    body_ = body_.subspan(1);
  }
  split_off_tail(program);
  head_ = body_.empty() ? Head::write : Head::gather;
  if (body_.empty()) return;

  const Instruction& first = body_.front();
  head_type_ = first.input;
  if (const auto* resample = std::get_if<Resample>(&first.primitive)) {
    const bool is_last = body_.size() == 1;
    const auto* warp = is_last ? nullptr : std::get_if<Warp>(&body_[1].primitive);
    const std::optional<ImageView> in_warp =
        warp != nullptr ? place_for_input(*warp, first.output, image_memory_) : std::nullopt;
    head_result_ = in_warp ? *in_warp : place_for(first.output, is_last, nullptr);
    if (resampler_.start(*resample, first.input, head_result_,
                         is_last && needs_writer_ ? &writer_ : nullptr)) {
      head_ = Head::resample;
      body_ = body_.subspan(1);
    }
  }
}

void Renderer::accept(const ImageView& strip, int first_row) {
  if (first_row == 0) resampler_.rewind();
  const Rect part = intersection(window_, {0, first_row, strip.size.width, strip.size.height});
  if (part.size().area() == 0) return;
  const ImageView rows = strip.crop({part.x, part.y - first_row, part.width, part.height});
  const int row = part.y - window_.y;
  if (head_ == Head::write) {
    writer_.write(rows, row);
  } else if (head_ == Head::resample) {
    resampler_.accept(rows, row);
  } else if (part == window_) {
    head_result_ = rows;
  } else {
    head_result_ = place_for(head_type_, false, nullptr);
    copy_image(rows, head_result_.crop({0, row, part.width, part.height}));
  }
  if (part.bottom() < window_.bottom()) return;
  if (head_ == Head::gather || (head_ == Head::resample && !body_.empty())) run_body(head_result_);
  writer_.finish();
  for (const Instruction& instruction : final_paints_) {
    if (const auto* paint = std::get_if<Paint>(&instruction.primitive)) {
      writer_.fill(paint->area, paint->value);
    } else {
      writer_.paste(std::get<Paste>(instruction.primitive));
    }
  }
}

ImageView Renderer::place_for(const ImageType& type, bool is_last, const std::byte* in_use) {
  if (is_last && !needs_writer_) return type.view(destination_);
  return type.view(images_[images_[0].holds(in_use) ? 1 : 0].reserve(type.bytes()));
}

// Runs the first instruction and any that merge into it. Returns how many, or 0 without a kernel.
size_t Renderer::run_kernels(std::span<const Instruction> instructions, const Pass& pass) {
  if (Writer::can_do(instructions.front())) {
    converter_.start(pass.type, &instructions.front(), Layout::nhwc, pass.out.data, false);
    converter_.write(pass.in, 0);
    return 1;
  }
  return std::visit(
      [&]<class Kind>(const Kind& primitive) -> size_t {
        if constexpr (std::is_same_v<Kind, Tone>) {
          return run_tones(instructions, pass);
        } else if constexpr (std::is_same_v<Kind, Crop>) {
          copy_image(pass.in.crop(primitive.area), pass.out);
        } else if constexpr (std::is_same_v<Kind, Resample>) {
          if (!later_resampler_.start(primitive, pass.type, pass.out, nullptr)) return 0;
          later_resampler_.accept(pass.in, 0);
        } else if (!run_pass(primitive, pass)) {
          return 0;
        }
        return 1;
      },
      instructions.front().primitive);
}

void Renderer::run_body(ImageView image) {
  for (std::span<const Instruction> instructions = body_; !instructions.empty();) {
    const Instruction& next = instructions.front();
    const bool is_last = instructions.size() == 1;
    const ImageView out = place_for(next.output, is_last, image.data);
    Writer* const last_writer = is_last && needs_writer_ ? &writer_ : nullptr;
    const Pass pass{next.input, image, out, image_memory_, row_memory_, last_writer};
    const size_t count = run_kernels(instructions, pass);
    if (pass.has_streamed) return;
    if (count == 0) run_reference_instruction(next, image, out.data);
    instructions = instructions.subspan(std::max<size_t>(count, 1));
    image = out;
  }
  if (image.data != destination_) writer_.write(image, 0);
}

}  // namespace stoker
