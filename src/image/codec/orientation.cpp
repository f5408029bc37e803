#include "image/codec/orientation.h"

#include <string_view>

namespace stoker {

using namespace std::string_view_literals;

void OrientationFinder::read_exif(FileBytes exif) {
  constexpr std::string_view kPrefix = "Exif\0\0"sv;
  constexpr uint16_t kOrientationTag = 0x0112;
  constexpr size_t kEntryBytes = 12;
  constexpr uint16_t kShort = 3;
  constexpr uint16_t kLong = 4;
  constexpr uint16_t kSignedShort = 8;
  constexpr uint16_t kSignedLong = 9;

  while (holds_at(exif, 0, kPrefix)) exif = exif.subspan(kPrefix.size());
  const bool big_endian = holds_at(exif, 0, "MM");
  if (from_exif_ || exif.size() < 8 || !(big_endian || holds_at(exif, 0, "II"))) return;
  const auto read16 = big_endian ? big16 : little16;
  const auto read32 = big_endian ? big32 : little32;

  const size_t directory = read32(&exif[4]);
  if (directory > exif.size() - 2) return;
  size_t at = directory + 2;
  for (int left = read16(&exif[directory]); left > 0 && at + kEntryBytes <= exif.size();
       --left, at += kEntryBytes) {
    if (read16(&exif[at]) != kOrientationTag) continue;
    const uint16_t type = read16(&exif[at + 2]);
    if (type == kShort || type == kSignedShort) from_exif_ = read16(&exif[at + 8]);
    if (type == kLong || type == kSignedLong) from_exif_ = read32(&exif[at + 8]);
  }
}

void OrientationFinder::read_xmp(FileBytes xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  const std::string_view text = as_text(xmp);
  for (size_t at = text.find(kName); at != std::string_view::npos; at = text.find(kName, at + 1)) {
    for (const std::string_view opening : {"=\""sv, ">"sv}) {
      const size_t digit = at + kName.size() + opening.size();
      if (holds_at(xmp, at + kName.size(), opening) && digit < text.size() && text[digit] >= '0' &&
          text[digit] <= '9') {
        from_xmp_ = text[digit] - '0';
        return;
      }
    }
  }
}

uint8_t OrientationFinder::orientation() const {
  const uint32_t value = from_exif_.value_or(from_xmp_.value_or(1));
  return value >= 1 && value <= 8 ? static_cast<uint8_t>(value) : 1;
}

}  // namespace stoker
