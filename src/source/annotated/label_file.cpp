#include "source/annotated/label_file.h"

#include <iconv.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "base/fail.h"
#include "base/text.h"

namespace stoker {

std::optional<std::string> label_text(std::string_view bytes,
                                      const std::optional<std::string>& encoding) {
  if (bytes.size() > kLargestLabelFile) {
    fail(ErrorKind::decode, "the file has {} bytes; the limit for a label file is {}.",
         with_commas(std::ssize(bytes)), with_commas(kLargestLabelFile));
  }
  const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
  if (bytes.starts_with("\xEF\xBB\xBF") || (!is_utf16 && !encoding)) return std::nullopt;
  const std::string name = is_utf16 ? "UTF-16" : *encoding;
  iconv_t converter = iconv_open("UTF-8", name.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    fail(ErrorKind::decode, "line 1: the encoding '{:.40}' is not known. Pass encoding=.", name);
  }
  std::string text(4 * bytes.size(), '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  size_t in_left = bytes.size();
  size_t out_left = text.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.resize(text.size() - out_left);
  if (in_left > 0) {
    fail(ErrorKind::decode,
         "line {}: this is not {} text. Pass the encoding= that the file was saved in.",
         std::ranges::count(text, '\n') + 1, name);
  }
  return text;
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
