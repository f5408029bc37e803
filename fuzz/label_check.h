#pragma once

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "require.h"
#include "source/annotated/label_file.h"
#include "stoker/error.h"

namespace stoker {

void check_label_file(std::span<const uint8_t> bytes, const auto& parse) try {
  const std::vector<char> exact(bytes.begin(), bytes.end());  // so that reading beyond it is caught
  const LabelFile file = parse(std::string_view(exact.data(), exact.size()));
  const auto is_finite = [](float value) { return std::isfinite(value); };
  require(std::ranges::all_of(file.keypoints, is_finite), "keypoints are finite");
  for (const CocoObject& object : file.objects) {
    require(std::ranges::all_of(object.box, is_finite) && object.box[0] <= object.box[2] &&
                object.box[1] <= object.box[3],
            "a box is finite, and starts at its top left corner");
    require(
        object.category >= 0 && (file.names.empty() || object.category < std::ssize(file.names)),
        "a class is one of the file's");
    require(object.keypoints.first + object.keypoints.size <= file.keypoints.size() &&
                object.segmentation.first + object.segmentation.size <= file.polygons.size(),
            "an object's points lie in the pools");
  }
} catch (const Error& error) {
  require(error.kind() == ErrorKind::decode && std::string_view(error.what()).starts_with("line "),
          "a bad file is a decode error that names its line");
}

}  // namespace stoker
