#pragma once

#include "engine/cpu_image_stage.h"
#include "image/gpu/staging.h"
#include "image/program/planner.h"

namespace stoker {

// Divides the work on an image that is bound for a GPU between this thread and the device. Each
// worker of such a loader has one.
class GpuImageStage {
 public:
  // With `uses_device` false the device only converts and lays out what the CPU has rendered.
  GpuImageStage(CpuImageStage& cpu_stage, SeekIndexStore* seek_indexes, bool uses_device);

  // Like CpuImageStage::add(), whose run() completes it. It may shorten the field's program.
  void add(Field& field, const FieldSpec& spec, device::Destination destination,
           std::exception_ptr& error);

 private:
  bool send_unrendered(const Field& field, const FieldSpec& spec, device::Destination destination);
  bool send_jpeg(const ImageFile& file, const Plan& plan, const device::Destination& destination);

  CpuImageStage& cpu_stage_;
  jpeg::BaselineDecoder indexer_;
  Decoder decoder_;
  bool uses_device_;
};

}  // namespace stoker
