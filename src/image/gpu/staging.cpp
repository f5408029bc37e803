#include "image/gpu/staging.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <optional>

namespace stoker::device {
namespace {

constexpr uint32_t padded(size_t bytes) { return static_cast<uint32_t>((bytes + 63) / 64 * 64); }

size_t attached_bytes(std::span<const Instruction> instructions) {
  size_t bytes = 0;
  for (Instruction instruction : instructions) {
    if (const Attachment* attachment = attachment_of(instruction.primitive))
      bytes += padded(attachment->bytes);
  }
  return bytes;
}

// The device measures statistics only for tone curves.
bool needs_other_statistics(const Primitive& primitive) {
  const auto* blend = std::get_if<GrayBlend>(&primitive);
  return (blend != nullptr && blend->from_mean) || std::holds_alternative<Clahe>(primitive);
}

// Writes the header, the instructions and their attachments, and returns the room for the input.
std::byte* stage_frame(const Program& program, size_t input_bytes,
                       std::optional<size_t> plane_bytes, const Destination& destination) {
  const ImageType& input = program.input();
  const Instruction only_copy{Crop{Rect::whole(input.size)}, input, input};
  const std::span<const Instruction> instructions =
      program.empty() ? std::span(&only_copy, 1) : program.instructions();
  std::array<size_t, 2> buffers{};
  for (size_t i = plane_bytes ? 0 : 1; i < instructions.size(); ++i) {
    buffers[i % 2] = std::max(buffers[i % 2], instructions[i].input.bytes());
  }
  size_t attached_at = padded(sizeof(FrameHeader) + instructions.size_bytes());
  FrameHeader header{.instruction_count = static_cast<int>(instructions.size()),
                     .is_jpeg = plane_bytes.has_value(),
                     .is_planar = program.layout() == Layout::nchw,
                     .input_at = padded(attached_at + attached_bytes(instructions)),
                     .second_at = padded(buffers[0])};
  header.planes_at = header.second_at + padded(buffers[1]);
  header.statistics_at = header.planes_at + padded(plane_bytes.value_or(0));
  std::byte* room =
      destination.batch.add_frame(destination.row, header.input_at + input_bytes,
                                  header.statistics_at + sizeof(Statistics), destination.output);
  std::memcpy(room, &header, sizeof(header));
  std::byte* next = room + sizeof(header);
  for (Instruction instruction : instructions) {
    if (Attachment* attachment = attachment_of(instruction.primitive);
        attachment && attachment->bytes > 0) {
      attachment->staged_at = attached_at;
      std::memcpy(room + attached_at, attachment->data, attachment->bytes);
      attached_at += padded(attachment->bytes);
    }
    std::memcpy(next, &instruction, sizeof(instruction));
    next += sizeof(instruction);
  }
  return room + header.input_at;
}

}  // namespace

bool suits_device(const Program& program, size_t file_bytes) {
  const auto fits_a_float = [](DType dtype) {
    return size_of(dtype) <= 2 ? is_pixel_type(dtype) : dtype == DType::float32;
  };
  const ImageType& input = program.input();
  if (input.channels > kMaxChannels) return false;
  size_t largest = input.bytes();
  for (const Instruction& instruction : program.instructions()) {
    largest = std::max(largest, instruction.output.bytes());
    if (!fits_a_float(instruction.output.dtype) || needs_other_statistics(instruction.primitive))
      return false;
  }
  // A JPEG's planes reach up to two MCUs beyond the crop, and its seek points need room too.
  const size_t planes = static_cast<size_t>(input.size.width + 64) * (input.size.height + 64) * 3;
  const size_t uploaded = input.bytes() + 2 * file_bytes + program.instructions().size_bytes() +
                          attached_bytes(program.instructions());
  return fits_a_float(input.dtype) && uploaded + planes + 2 * largest <= kMostFrameBytes;
}

ImageView stage_pixels(const Program& program, const Destination& destination) {
  return program.input().view(stage_frame(program, program.input().bytes(), {}, destination));
}

void stage_jpeg(const Program& program, std::span<const uint8_t> file,
                const jpeg::IndexedFile& indexed, const DecodeRequest& request,
                const Destination& destination) {
  const jpeg::SeekIndex& index = *indexed.index;
  JpegCrop crop{indexed.header, jpeg::plan_crop(indexed.header, request.crop, request.reduction),
                index.segment_mcus};
  const Rect mcus = crop.plan.mcus;
  crop.first_segment = mcus.x / index.segment_mcus;
  crop.segments_across = (mcus.right() - 1) / index.segment_mcus + 1 - crop.first_segment;

  const auto points_a_row = static_cast<size_t>(segments_per_row(crop.header, index.segment_mcus));
  const auto first_point = [&](int row) { return row * points_a_row + crop.first_segment; };
  const auto bytes_of = [&](int row) {
    const size_t next = first_point(row) + crop.segments_across;
    const size_t begin = index.points[first_point(row)].bit_offset() / 8;
    // Include the byte that the next segment starts in, and a zero that may be stuffed after it.
    const size_t end =
        next < index.points.size() ? index.points[next].bit_offset() / 8 + 2 : index.scan_end;
    return file.subspan(begin, std::min(end, file.size()) - begin);
  };
  for (int row = mcus.y; row < mcus.bottom(); ++row) {
    crop.entropy_bytes += static_cast<uint32_t>(bytes_of(row).size());
  }

  const size_t point_bytes = crop.segments() * sizeof(jpeg::SeekPoint);
  std::byte* room = stage_frame(program, sizeof(crop) + point_bytes + crop.entropy_bytes,
                                crop.plane_offset(crop.header.component_count), destination);
  std::memcpy(room, &crop, sizeof(crop));
  auto* point = reinterpret_cast<jpeg::SeekPoint*>(room + sizeof(crop));
  std::byte* entropy = room + sizeof(crop) + point_bytes;
  uint32_t written = 0;
  for (int row = mcus.y; row < mcus.bottom(); ++row) {
    const std::span<const uint8_t> bytes = bytes_of(row);
    const auto moved_by = 8 * (written - static_cast<uint32_t>(bytes.data() - file.data()));
    for (int i = 0; i < crop.segments_across; ++i, ++point) {
      *point = index.points[first_point(row) + i];
      point->set_bit_offset(point->bit_offset() + moved_by);
    }
    std::memcpy(entropy + written, bytes.data(), bytes.size());
    written += static_cast<uint32_t>(bytes.size());
  }
}

}  // namespace stoker::device
