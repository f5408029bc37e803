// Detects a file's format from its first bytes, and describes files that are not readable images.
#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "base/fail.h"
#include "base/text.h"
#include "image/codec/formats.h"

namespace stoker {
namespace {

using namespace std::string_view_literals;

constexpr size_t kBytesExamined = 1024;
constexpr size_t kLongestSignature = 18;

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view meaning;
};

// Pillow or one of its plug-ins reads these. The host knows them by these names.
constexpr auto kPillowImages = std::to_array<Signature>({
    {4, "ftypavi", "AVIF"},
    {4, "ftyphe", "HEIC"},
    {4, "ftypmif1", "HEIF"},
    {4, "ftypmsf1", "HEIF"},
    {0, "\xFF\x0A", "JPEG XL"},
    {4, "JXL ", "JPEG XL"},
    {4, "jP  ", "JPEG 2000"},
    {0, "\xFF\x4F\xFF\x51", "JPEG 2000"},
    {0, "DDS |", "DirectDraw"},
    {0, "8BPS", "Photoshop"},
    {0, "qoif", "QOI"},
});

constexpr auto kOtherImages = std::to_array<Signature>({
    {4, "ftypcrx", "a camera's raw"},
    {8, "CR\2", "a camera's raw"},
    {0, "IIRO", "a camera's raw"},
    {0, "IIU\0"sv, "a camera's raw"},
    {0, "FUJIFILMCCD-RAW", "a camera's raw"},
    {0, "II\xBC", "a JPEG XR"},
    {0, "\x76\x2F\x31\x01", "an OpenEXR"},
    {0, "#?RADIANCE", "a Radiance HDR"},
    {0, "P7\n", "a PAM"},
    {0, "PF\n", "a colour PFM"},
    {128, "DICM", "a DICOM"},
});

constexpr const char* kVideoFile =
    "a video, not an image. Open such data with stoker.videos(source, frames=8), and one file with "
    "stoker.read_video(path, frames=[0])";

constexpr auto kOtherFiles = std::to_array<Signature>({
    {0, "version https://git-lfs",
     "a Git LFS pointer, not the image. Fetch it with `git lfs pull`"},
    {0, "/annex/objects/", "a git-annex pointer, not the image. Fetch it with `git annex get`"},
    {0, "%PDF-", "a PDF document, not an image"},
    {0, "PK\3\4", "a ZIP archive, not an image"},
    {0, "\x1F\x8B", "compressed with gzip. Unpack it first"},
    {257, "ustar", "a tar archive, not an image"},
    {0, "\x93NUMPY", "a NumPy array, not an image file"},
    {0, "\0\5\x16\7"sv, "macOS metadata (AppleDouble), not an image"},
    {4, "ftyp", kVideoFile},
    {4, "moov", kVideoFile},
    {4, "mdat", kVideoFile},
    {4, "wide", kVideoFile},
    {0, "\x1A\x45\xDF\xA3", kVideoFile},
    {8, "AVI ", kVideoFile},
    {1, "PNG", "a PNG with a damaged signature, as after a transfer in text mode"},
    {0, "\xEF\xBF\xBD", "binary data that was saved as UTF-8 text, which destroyed it"},
    {0, "data:image/", "a data URL, not an image. Decode its base64 first"},
    {0, "/9j/", "a JPEG written as base64 text. Decode it first"},
    {0, "iVBORw0KGgo", "a PNG written as base64 text. Decode it first"},
});

const Signature* find_signature(FileBytes file, std::span<const Signature> signatures) {
  const auto found = std::ranges::find_if(signatures, [&](const Signature& signature) {
    return holds_at(file, signature.offset, signature.bytes);
  });
  return found == signatures.end() ? nullptr : &*found;
}

std::optional<Format> announced_format(FileBytes file) {
  if (holds_at(file, 0, "\xFF\xD8\xFF")) return Format::jpeg;
  if (holds_at(file, 0, "\x89PNG\r\n\x1A\n")) return Format::png;
  if (holds_at(file, 0, "RIFF") && holds_at(file, 8, "WEBP")) return Format::webp;
  if (holds_at(file, 0, "GIF87a") || holds_at(file, 0, "GIF89a")) return Format::gif;
  for (const std::string_view start : {"II*\0"sv, "MM\0*"sv, "II+\0"sv, "MM\0+"sv}) {
    // Canon's raw files start as TIFFs do.
    if (holds_at(file, 0, start) && !holds_at(file, 8, "CR\2\0"sv)) return Format::tiff;
  }
  // These two signatures are so short that text could start with them.
  if (holds_at(file, 0, "BM") && holds_at(file, 15, "\0\0\0"sv)) return Format::bmp;
  if (file.size() > 2 && file[0] == 'P' && file[1] >= '1' && file[1] <= '6' &&
      (file[2] <= ' ' || file[2] == '#')) {
    return Format::pnm;
  }
  return std::nullopt;
}

bool is_text(FileBytes bytes) {
  return std::ranges::all_of(bytes, [](uint8_t byte) {
    return (byte >= ' ' && byte != 0xFF) || byte == '\t' || byte == '\n' || byte == '\r';
  });
}

std::string other_image(std::string_view kind) {
  return fmt::format("is {} image, which stoker cannot read. Convert it to JPEG or PNG", kind);
}

std::string describe_text(std::string_view start) {
  const std::string text = lower_case(start);
  const auto has = [&](std::string_view word) { return text.find(word) != std::string::npos; };
  if (has("<!doctype html") || has("<html") || has("<head") || has("<body")) {
    return "is a web page (HTML), not an image; its download probably failed";
  }
  if (has("<svg")) return other_image("an SVG");
  if (has("<?xml")) return "is an XML document, not an image";
  if (text.starts_with('{')) return "is JSON text, not an image";
  return "is text, not an image";
}

std::string describe(FileBytes file) {
  if (file.empty()) return "is empty";
  if (std::ranges::all_of(file, [](uint8_t byte) { return byte == 0; })) {
    return fmt::format("is {} bytes of zeros, as after an interrupted copy",
                       with_commas(std::ssize(file)));
  }
  if (const Signature* image = find_signature(file, kPillowImages)) {
    return fmt::format("is in the {} format, which stoker reads from Python only", image->meaning);
  }
  if (const Signature* image = find_signature(file, kOtherImages)) {
    return other_image(image->meaning);
  }
  if (const Signature* other = find_signature(file, kOtherFiles)) {
    return fmt::format("is {}", other->meaning);
  }
  const FileBytes start = file.first(std::min(file.size(), kBytesExamined));
  if (is_text(start)) return describe_text(as_text(start));
  if (file.size() < kLongestSignature) {
    return fmt::format("ends after {} byte{}, too few for an image", file.size(),
                       file.size() == 1 ? "" : "s");
  }
  return fmt::format("is not an image in any known format: it starts with the bytes {:08x}",
                     big32(file.data()));
}

}  // namespace

Format identify(FileBytes file) { return announced_format(file).value_or(Format::other); }

std::string_view other_format_of(FileBytes file) {
  const Signature* image = find_signature(file, kPillowImages);
  return image != nullptr ? image->meaning : "";
}

bool has_image_signature(FileBytes file) {
  return announced_format(file) || !other_format_of(file).empty();
}

void fail_as_unreadable(FileBytes file) { fail(ErrorKind::decode, "the file {}.", describe(file)); }

}  // namespace stoker
