#include "engine/gpu_image_stage.h"

namespace stoker {
namespace {

// The conversions that end a program. The device runs them, since floats would make the upload
// four times as large.
Program final_conversions(const Program& program) {
  const std::span<const Instruction> instructions = program.instructions();
  size_t first = instructions.size();
  const auto converts = [](const Primitive& primitive) {
    return std::holds_alternative<Convert>(primitive) || std::holds_alternative<Lookup>(primitive);
  };
  while (first > 0 && converts(instructions[first - 1].primitive)) --first;
  Program tail(first < instructions.size() ? instructions[first].input : program.output());
  for (const Instruction& instruction : instructions.subspan(first)) {
    tail.append(instruction.primitive);
  }
  tail.set_layout(program.layout());
  return tail;
}

}  // namespace

GpuImageStage::GpuImageStage(CpuImageStage& cpu_stage, SeekIndexStore* seek_indexes,
                             bool uses_device)
    : cpu_stage_(cpu_stage),
      indexer_(seek_indexes),
      decoder_(seek_indexes),
      uses_device_(uses_device) {}

void GpuImageStage::add(Field& field, const FieldSpec& spec, device::Destination destination,
                        std::exception_ptr& error) {
  if (uses_device_ && send_unrendered(field, spec, destination)) return;
  Program& program = field.program.value();
  const int64_t frames = frame_count(field, spec.kind);
  const Program tail = final_conversions(program);
  if (frames != 1 || !device::suits_device(tail, 0)) {
    const size_t bytes = frames * program.output().bytes();
    cpu_stage_.add(field, spec,
                   destination.batch.add_copy(destination.row, bytes, destination.output), error);
    return;
  }
  for (size_t i = 0; i < tail.instructions().size(); ++i) program.remove_last();
  program.set_layout(Layout::nhwc);
  cpu_stage_.add(field, spec, device::stage_pixels(fuse(tail), destination).data, error);
}

// The choice depends on the image alone, and not on whether it has an index, so that runs repeat.
bool GpuImageStage::send_unrendered(const Field& field, const FieldSpec& spec,
                                    device::Destination destination) {
  const Program& program = field.program.value();
  const int64_t frames = frame_count(field, spec.kind);
  if (program.input().channels > kMaxChannels) return false;
  const double margin = spec.decode.reduced_decoding.value_or(0);
  std::vector<Plan> plans;
  for (int64_t i = 0; i < frames; ++i) {
    plans.push_back(field.deferred ? field.deferred->plan(i, program, spec.decode, margin)
                                   : plan_decoding(program, {}, spec.decode.color, margin));
    const size_t file_bytes = field.files().empty() ? 0 : field.deferred->stored_bytes(i);
    if (!device::suits_device(plans.back().program, file_bytes)) return false;
  }
  for (int64_t i = 0; i < frames; ++i, destination.output += program.output().bytes()) {
    const Plan& plan = plans[i];
    if (!field.files().empty() && send_jpeg(field.files()[i], plan, destination)) continue;
    CopyingSink sink(device::stage_pixels(plan.program, destination));
    if (field.deferred) {
      field.deferred->decode(i, plan.decode, decoder_, sink);
    } else {
      sink.accept(frame_view(field, spec.kind, i).crop(plan.decode.crop), 0);
    }
  }
  return true;
}

bool GpuImageStage::send_jpeg(const ImageFile& file, const Plan& plan,
                              const device::Destination& destination) {
  const DecodeRequest& request = plan.decode;
  if (file.info.format != Format::jpeg || request.dtype != DType::uint8 ||
      request.color == Color::rgba) {
    return false;
  }
  // Building a missing index takes the CPU less than decoding the crop would.
  const std::optional<jpeg::IndexedFile> indexed = indexer_.index(file.bytes.bytes());
  if (!indexed || indexed->header.size != file.info.size ||
      (plan.program.input().channels != 3 && indexed->header.component_count != 1)) {
    return false;
  }
  device::stage_jpeg(plan.program, file.bytes.bytes(), *indexed, request, destination);
  return true;
}

}  // namespace stoker
