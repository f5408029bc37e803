#include "base/encodings.h"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdint>

#include "base/fail.h"

namespace stoker {

size_t valid_utf8_size(std::string_view text) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  utf8proc_ssize_t at = 0;
  for (utf8proc_int32_t letter = 0; at < std::ssize(text);) {
    const auto size =
        bytes[at] < 0x80 ? 1 : utf8proc_iterate(bytes + at, std::ssize(text) - at, &letter);
    if (size <= 0) break;
    at += size;
  }
  return at;
}

std::optional<std::string> converted_to_utf8(std::string_view bytes,
                                             const std::optional<std::string>& encoding) {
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

}  // namespace stoker
