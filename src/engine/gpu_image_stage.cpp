#include "engine/gpu_image_stage.h"

#include "image/codec/seek_index_store.h"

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

bool device_can_decode(const ImageInfo& file, const Plan& plan) {
  const DecodeRequest& request = plan.decode;
  return file.format == Format::jpeg && request.dtype == DType::uint8 &&
         request.color != Color::rgba &&
         (plan.program.input().channels == 3 || file.stored.channels == 1);
}

}  // namespace

GpuImageStage::GpuImageStage(CpuImageStage& cpu_stage, SeekIndexStore* seek_indexes,
                             bool uses_device, device::Device* skimming_device)
    : cpu_stage_(cpu_stage),
      seek_indexes_(seek_indexes),
      indexer_(seek_indexes),
      decoder_(seek_indexes),
      uses_device_(uses_device),
      skimming_device_(skimming_device && skimming_device->can_skim() ? skimming_device : nullptr) {
}

void GpuImageStage::add(Field& field, const FieldSpec& spec, device::Destination destination,
                        std::exception_ptr& error) {
  if (uses_device_ && send_unrendered(field, spec, destination, error)) return;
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
                                    device::Destination destination, std::exception_ptr& error) {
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
    if (field.deferred) {
      send_frame({field.deferred.get(), i, std::move(plans[i]), destination, &error});
      continue;
    }
    CopyingSink sink(device::stage_pixels(plans[i].program, destination));
    sink.accept(frame_view(field, spec.kind, i).crop(plans[i].decode.crop), 0);
  }
  return true;
}

void GpuImageStage::send_frame(Waiting::Frame frame) {
  const std::span<const ImageFile> files = frame.deferred->files();
  if (files.empty() || !device_can_decode(files[frame.number].info, frame.plan)) {
    return send_indexed(frame, std::nullopt);
  }
  const FileBytes file = files[frame.number].bytes.bytes();
  const std::optional<jpeg::Header> header = jpeg::parse_header(file);
  if (!header) return send_indexed(frame, std::nullopt);
  jpeg::BaselineDecoder::Entry entry = indexer_.look_up(file, *header);
  if (entry.index || skimming_device_ == nullptr) {
    // Building a missing index takes the CPU less than decoding the crop would.
    return send_indexed(frame, indexer_.index(file, *header, std::move(entry)));
  }
  if (!waiting_) waiting_ = std::make_unique<Waiting>();
  // The views of one image come one after another.
  if (waiting_->files_.empty() || waiting_->files_.back().bytes.data() != file.data()) {
    waiting_->files_.push_back({file, *header});
    waiting_->keys_.push_back(entry.key);
  }
  frame.file = waiting_->files_.size() - 1;
  waiting_->frames_.push_back(std::move(frame));
}

void GpuImageStage::send_indexed(const Waiting::Frame& frame,
                                 const std::optional<jpeg::IndexedFile>& indexed) {
  const Plan& plan = frame.plan;
  if (indexed) {
    const ImageFile& file = frame.deferred->files()[frame.number];
    if (indexed->header.size == file.info.size) {
      return device::stage_jpeg(plan.program, file.bytes.bytes(), *indexed, plan.decode,
                                frame.destination);
    }
  }
  CopyingSink sink(device::stage_pixels(plan.program, frame.destination));
  frame.deferred->decode(frame.number, plan.decode, decoder_, sink);
}

std::unique_ptr<GpuImageStage::Waiting> GpuImageStage::start_skimming() {
  std::unique_ptr<Waiting> waiting = std::move(waiting_);
  if (waiting) waiting->skim_.emplace(*skimming_device_, waiting->files_);
  return waiting;
}

void GpuImageStage::finish(Waiting& waiting) {
  auto frame = waiting.frames_.begin();
  for (size_t number = 0; number < waiting.files_.size(); ++number) {
    const auto& [file, header] = waiting.files_[number];
    std::optional<jpeg::IndexedFile> indexed;
    if (std::optional<jpeg::SeekIndex> index = waiting.skim_->index(number)) {
      indexed = {header, std::make_shared<const jpeg::SeekIndex>(std::move(*index))};
      if (const auto& key = waiting.keys_[number]) seek_indexes_->insert(*key, indexed->index);
    } else {
      indexed = indexer_.index(file, header, {waiting.keys_[number], nullptr});
    }
    for (; frame != waiting.frames_.end() && frame->file == number; ++frame) {
      try {
        if (!*frame->error) send_indexed(*frame, indexed);
      } catch (...) {
        *frame->error = std::current_exception();
      }
    }
  }
}

}  // namespace stoker
