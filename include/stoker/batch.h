#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stoker/export.h"
#include "stoker/tensor.h"

namespace stoker {

// One selected field of a batch, with a row for each sample.
struct Column {
  enum class Content : uint8_t {
    numbers,
    pictures,  // images with their channels last, since no op or option chose a layout
    text,
    bytes,
  };

  std::string name;
  Content content = Content::numbers;
  Tensor tensor;                     // for numbers and images
  std::vector<std::string> strings;  // text and bytes

  // The CUDA device that holds the tensor, if any. Its values are complete, for any stream to use.
  std::optional<int> device;
};

// A batch's memory is the holder's to read and write for as long as any of its tensors lives.
struct STOKER_API Batch {
  std::vector<Column> columns;

  const Column& operator[](std::string_view name) const;
};

}  // namespace stoker
