#include "record/format/tar_member.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/fail.h"
#include "base/system/thread_context.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr int64_t kLargestExtension = 16 << 20;

struct HeaderField {
  size_t offset;
  size_t size;

  FileBytes in(FileBytes header) const { return header.subspan(offset, size); }
};
constexpr HeaderField kNameField{0, 100};
constexpr HeaderField kSizeField{124, 12};
constexpr HeaderField kChecksumField{148, 8};
constexpr HeaderField kPrefixField{345, 155};
constexpr size_t kTypeOffset = 156;
constexpr size_t kMagicOffset = 257;

std::string_view up_to_zero(FileBytes bytes) {
  return as_text(bytes).substr(0, as_text(bytes).find('\0'));
}

std::optional<int64_t> whole_number(std::string_view text, int base) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  if (error != std::errc() || end != text.data() + text.size() || number < 0) return std::nullopt;
  return number;
}

// Octal, or after a byte 0x80 base 256.
std::optional<int64_t> header_number(FileBytes field) {
  if (field[0] == 0x80) {
    int64_t number = 0;
    for (const uint8_t byte : field.subspan(1)) {
      if (number > INT64_MAX >> 8) return std::nullopt;
      number = number << 8 | byte;
    }
    return number;
  }
  std::string_view digits = up_to_zero(field);
  while (digits.starts_with(' ')) digits.remove_prefix(1);
  while (digits.ends_with(' ')) digits.remove_suffix(1);
  return digits.empty() ? 0 : whole_number(digits, 8);
}

bool is_all_zeros(FileBytes bytes) {
  return std::ranges::all_of(bytes, [](uint8_t byte) { return byte == 0; });
}

std::string path_in_header(FileBytes header) {
  const std::string_view name = up_to_zero(kNameField.in(header));
  // GNU's own format keeps times where the prefix would be.
  const bool has_prefix =
      holds_at(header, kMagicOffset, {"ustar\0", 6}) && header[kPrefixField.offset] != 0;
  if (!has_prefix) return std::string(name);
  return fmt::format("{}/{}", up_to_zero(kPrefixField.in(header)), name);
}

// What the headers before a member's own say about it.
struct Overrides {
  std::optional<std::string> path;
  std::optional<int64_t> size;
  bool is_sparse = false;

  // Of lines like "30 path=photos/cat/0001.jpg\n". False if they are malformed.
  bool read_pax(std::string_view lines) {
    while (!lines.empty() && lines.front() != '\0') {
      const size_t space = lines.find(' ');
      const auto length = static_cast<size_t>(whole_number(lines.substr(0, space), 10).value_or(0));
      if (space == std::string_view::npos || length < space + 2 || length > lines.size()) {
        return false;
      }
      const std::string_view line = lines.substr(space + 1, length - space - 2);
      const std::string_view value = line.substr(line.find('=') + 1);
      if (line.starts_with("path=") || line.starts_with("GNU.sparse.name=")) path = value;
      if (line.starts_with("size=") && !(size = whole_number(value, 10))) return false;
      is_sparse |= line.starts_with("GNU.sparse.");
      lines.remove_prefix(length);
    }
    return true;
  }
};

int64_t next_header_from(ByteWindow& file, int64_t offset) {
  for (; offset < file.size(); offset += kTarBlock) {
    if (offset % (1 << 20) == 0) check_interrupt();
    if (is_tar_header(file.at(offset, kTarBlock))) return offset;
  }
  return file.size();
}

}  // namespace

bool is_tar_header(FileBytes block) {
  if (std::ssize(block) < kTarBlock) return false;
  const std::optional<int64_t> stated = header_number(kChecksumField.in(block));
  if (stated.value_or(0) == 0) return false;
  int sum = 0;
  int high_bytes = 0;
  for (const uint8_t byte : block.first(kTarBlock)) {
    sum += byte;
    high_bytes += byte >> 7;
  }
  for (const uint8_t byte : kChecksumField.in(block)) sum += ' ' - byte;
  // Some old programs added the bytes up as signed.
  return stated == sum || stated == sum - 256 * high_bytes;
}

TarMember tar_member_at(ByteWindow& file, int64_t offset) {
  const int64_t start = offset;
  Overrides overrides;
  TarMember member;
  const auto damaged = [&](const std::string& cause) {
    member.damage = cause;
    member.end = next_header_from(file, offset + kTarBlock);
    return member;
  };
  for (;; offset = member.end) {
    FileBytes header = file.at(offset, kTarBlock);
    if (offset == start && is_all_zeros(header)) {
      // Archives joined with `cat` go on after their zeros.
      offset = next_header_from(file, offset);
      if (offset >= file.size()) return {.kind = TarMember::Kind::end_of_archive, .end = start};
      header = file.at(offset, kTarBlock);
    }
    if (std::ssize(header) < kTarBlock) {
      return damaged(fmt::format("the file ends inside the header at offset {}.", offset));
    }
    if (!is_tar_header(header)) {
      return damaged(fmt::format("the header at offset {} fails its checksum.", offset));
    }
    const char type = static_cast<char>(header[kTypeOffset]);
    const bool is_extension = std::string_view("xXgLK").find(type) != std::string_view::npos;
    const std::string path = overrides.path.value_or(path_in_header(header));
    std::optional<int64_t> size = header_number(kSizeField.in(header));
    if (overrides.size && !is_extension) size = overrides.size;
    if (type >= '1' && type <= '6') size = 0;  // links, devices and folders have no content
    if (!is_extension) member.path = path;
    if (!size || (is_extension && *size > kLargestExtension)) {
      return damaged(fmt::format("the header at offset {} gives an impossible size.", offset));
    }
    member.data = offset + kTarBlock;
    member.size = *size;
    if (member.size > file.size() - member.data) {
      return damaged(fmt::format("{} is cut short: it ends after {} of its {} bytes.", path,
                                 with_commas(file.size() - member.data), with_commas(member.size)));
    }
    const int64_t blocks = (member.size + kTarBlock - 1) / kTarBlock;
    member.end = std::min(member.data + blocks * kTarBlock, file.size());
    if (type == 'L') overrides.path = up_to_zero(file.at(member.data, member.size));
    if ((type == 'x' || type == 'X') &&
        !overrides.read_pax(as_text(file.at(member.data, member.size)))) {
      return damaged(fmt::format("the pax header at offset {} is malformed.", offset));
    }
    if (type == 'g') return member;
    if (is_extension) continue;
    if (type == 'S' || overrides.is_sparse) {
      member.damage = path + " is a sparse file; make the archive without --sparse.";
    }
    const bool is_file = type == '0' || type == '7' || type == '\0';
    if (is_file && !path.ends_with('/')) member.kind = TarMember::Kind::file;
    return member;
  }
}

}  // namespace stoker
