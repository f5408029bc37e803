#pragma once

#include <fmt/core.h>

#include <string>

namespace stoker {

// One ustar member, with its padding.
inline std::string tar_entry(const std::string& name, std::string content, char type = '0') {
  std::string header(512, '\0');
  const auto put = [&](size_t offset, const std::string& text) {
    header.replace(offset, text.size(), text);
  };
  put(0, name);
  put(124, fmt::format("{:011o}", content.size()));
  put(148, std::string(8, ' ') + type);
  put(257, "ustar");
  int sum = 0;
  for (const unsigned char byte : header) sum += byte;
  put(148, fmt::format("{:06o}", sum) + '\0');
  content.resize((content.size() + 511) / 512 * 512);
  return header + content;
}

}  // namespace stoker
