#include "source/annotated/label_file.h"

#include <charconv>

#include "base/encodings.h"
#include "base/fail.h"
#include "base/text.h"

namespace stoker {

std::optional<std::string> label_text(std::string_view bytes,
                                      const std::optional<std::string>& encoding) {
  if (bytes.size() > kLargestLabelFile) {
    fail(ErrorKind::decode, "the file has {} bytes; the limit for a label file is {}.",
         with_commas(std::ssize(bytes)), with_commas(kLargestLabelFile));
  }
  return converted_to_utf8(bytes, encoding);
}

std::optional<double> label_number(std::string_view word) {
  if (word.starts_with('+')) word.remove_prefix(1);
  if (word.empty()) return std::nullopt;
  double number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  if (error != std::errc()) return std::nullopt;
  const auto length = static_cast<size_t>(end - word.data());
  if (length == word.size()) return number;
  if (word[length] != ',') return std::nullopt;
  std::string with_point(word);
  with_point[length] = '.';
  return with_point.find(',') == std::string::npos ? label_number(with_point) : std::nullopt;
}

}  // namespace stoker
