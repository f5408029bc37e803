#include "image/program/planner.h"

#include <algorithm>

namespace stoker {
namespace {

int choose_reduction(const Resample& resample, int max_reduction, double margin) {
  if (margin <= 0 || !resample.antialias || resample.filter == Filter::nearest ||
      resample.is_exact()) {
    return 1;
  }
  const double scale = std::min(resample.x.scale, resample.y.scale);
  int reduction = 1;
  while (2 * reduction <= max_reduction && scale >= 2 * reduction * margin) reduction *= 2;
  return reduction;
}

// Restates an axis in the pixels of an input that is `reduction` times smaller.
void reduce(ResampleAxis& axis, int reduction) {
  const bool rises = axis.source.direction > 0;
  const int low = rises ? axis.source.first : axis.source.at(axis.extent - 1);
  const int high = low + axis.extent;
  const int reduced_low = low / reduction;
  const int reduced_high = (high + reduction - 1) / reduction;
  const int lead = rises ? low - reduced_low * reduction : reduced_high * reduction - high;
  axis.origin = (axis.origin + lead) / reduction;
  axis.scale /= reduction;
  axis.extent = reduced_high - reduced_low;
  axis.source.first = rises ? reduced_low : reduced_high - 1;
}

}  // namespace

Plan plan_decoding(const Program& program, const ImageInfo& file, Color color,
                   double reduction_margin) {
  const Program fused = fuse(program);
  std::span<const Instruction> instructions = fused.instructions();
  ImageType decoded = program.input();
  DecodeRequest request{.crop = Rect::whole(decoded.size), .color = color, .dtype = decoded.dtype};

  const Primitive* first = instructions.empty() ? nullptr : &instructions.front().primitive;
  const auto* leading_resample = std::get_if<Resample>(first);
  Resample resample;
  if (const auto* crop = std::get_if<Crop>(first)) {
    request.crop = crop->area;
    instructions = instructions.subspan(1);
  } else if (leading_resample != nullptr) {
    resample = *leading_resample;
    request.reduction = choose_reduction(resample, file.max_reduction, reduction_margin);
    reduce(resample.x, request.reduction);
    reduce(resample.y, request.reduction);
    request.crop = footprint(resample);
    resample.x.source.first -= request.crop.x;
    resample.y.source.first -= request.crop.y;
    instructions = instructions.subspan(1);
  }

  decoded.size = request.crop.size();
  Plan plan{request, Program(decoded)};
  plan.program.set_layout(program.layout());
  if (leading_resample != nullptr) plan.program.append(resample);
  for (const Instruction& instruction : instructions) plan.program.append(instruction.primitive);
  return plan;
}

}  // namespace stoker
