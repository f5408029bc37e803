#pragma once

#include "engine/cpu_image_stage.h"
#include "image/gpu/skim.h"
#include "image/gpu/staging.h"
#include "image/program/planner.h"

namespace stoker {

// Divides the work on an image that is bound for a GPU between this thread and the device. Each
// worker of such a loader has one.
class GpuImageStage {
 public:
  // Frames that cannot be staged until the device has built their files' seek indexes.
  class Waiting {
    friend class GpuImageStage;

    struct Frame {
      const Deferred* deferred;
      int64_t number;  // among the deferred value's frames
      Plan plan;
      device::Destination destination;
      std::exception_ptr* error;
      size_t file;
    };

    std::vector<Frame> frames_;
    std::vector<device::UnindexedFile> files_;
    std::vector<std::optional<uint64_t>> keys_;  // empty for an index that is not to be stored
    std::optional<device::Skim> skim_;
  };

  // With `uses_device` false the device only converts and lays out what the CPU has rendered.
  // Missing indexes are built by `skimming_device`, or at once by this thread if that is null.
  GpuImageStage(CpuImageStage& cpu_stage, SeekIndexStore* seek_indexes, bool uses_device,
                device::Device* skimming_device = nullptr);

  // Like CpuImageStage::add(), whose run() completes it. It may shorten the field's program.
  void add(Field& field, const FieldSpec& spec, device::Destination destination,
           std::exception_ptr& error);

  // Starts skimming the files that add() found no index for, and returns null if there are none.
  // Otherwise the fields and errors that add() was given must stay until finish() returns.
  std::unique_ptr<Waiting> start_skimming();
  void finish(Waiting& waiting);

 private:
  bool send_unrendered(const Field& field, const FieldSpec& spec, device::Destination destination,
                       std::exception_ptr& error);
  void send_frame(Waiting::Frame frame);
  void send_indexed(const Waiting::Frame& frame, const std::optional<jpeg::IndexedFile>& indexed);

  CpuImageStage& cpu_stage_;
  SeekIndexStore* seek_indexes_;
  jpeg::BaselineDecoder indexer_;
  Decoder decoder_;
  bool uses_device_;
  device::Device* skimming_device_;
  std::unique_ptr<Waiting> waiting_;
};

}  // namespace stoker
