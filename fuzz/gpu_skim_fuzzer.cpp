// The GPU's skim, run on the host. It may decline a file, but otherwise gives the CPU's index.
#include <new>

#include "device/emulate.h"
#include "image/codec/jpeg/baseline_decoder.h"
#include "image/gpu/skim_kernel.h"
#include "require.h"

namespace stoker::device {

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::span file(data, size);
  const std::optional<jpeg::Header> header = jpeg::parse_header(file);
  if (!header) return 0;
  const int segment_mcus = jpeg::choose_segment_mcus(*header, size);
  const size_t points = size_t{1} * segments_per_row(*header, segment_mcus) * header->mcu_rows;

  // Both have their exact sizes, so that the sanitizer sees any access beyond them.
  const std::span entropy = file.subspan(header->scan_start);
  std::vector<std::byte> task(sizeof(SkimTask) + entropy.size());
  std::vector<std::byte> output(sizeof(SkimResult) + points * sizeof(jpeg::SeekPoint));
  new (task.data()) SkimTask{*header, segment_mcus, static_cast<uint32_t>(entropy.size())};
  std::memcpy(task.data() + sizeof(SkimTask), entropy.data(), entropy.size());
  emulate<SkimKernel>({task.data(), nullptr, output.data()}, 0);

  auto& result = *reinterpret_cast<SkimResult*>(output.data());
  if (result.scan_end == 0) return 0;
  const std::optional<jpeg::IndexedFile> expected = jpeg::BaselineDecoder().index(file);
  const jpeg::SeekIndex found{
      segment_mcus, result.scan_end, {result.points(), result.points() + points}};
  require(expected && found == *expected->index, "the GPU's index is the CPU's");
  return 0;
}

}  // namespace stoker::device
