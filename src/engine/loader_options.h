#pragma once

#include "base/params/parameters.h"
#include "base/text.h"
#include "image/codec/seek_index_store.h"
#include "image/gpu/device.h"

namespace stoker {

enum class OnError : uint8_t { raise, replace, mask };
STOKER_NAMES(OnError, "raise", "replace", "mask")

enum class Placement : uint8_t { automatic, cpu, gpu };
STOKER_NAMES(Placement, "auto", "cpu", "gpu")

struct LoaderOptions {
  std::optional<int> threads;
  OnError on_error = OnError::raise;
  bool channels_first = false;
  std::optional<int> prefetch;
  std::optional<int64_t> read_ahead;
  bool seek_index = true;
  int64_t seek_index_memory = kDefaultSeekIndexMemory;
  std::optional<int> cuda;
  Placement placement = Placement::automatic;
  bool images_only = false;
  int64_t device_workspace = device::kDefaultWorkspace;

  void declare(Parameters& parameters);
};

}  // namespace stoker
