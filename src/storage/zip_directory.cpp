#include "storage/zip_directory.h"

#include <libdeflate.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <numeric>

#include "base/encodings.h"
#include "base/fail.h"
#include "base/system/thread_context.h"
#include "base/text.h"

namespace stoker {
namespace {

using ZipBytes = std::span<const uint8_t>;

constexpr int64_t kEndRecordBytes = 22;
constexpr int64_t kZip64LocatorBytes = 20;
constexpr int64_t kZip64EndRecordBytes = 56;
constexpr int64_t kDirectoryEntryBytes = 46;
constexpr int64_t kLongestField = 0xffff;  // a name, a comment, or the extra fields
constexpr int64_t kSeeZip64 = 0xffffffff;
constexpr int64_t kFourGiB = int64_t{1} << 32;

// Blank masks and label files shrink a thousandfold, so only large members are held to the ratio.
constexpr int64_t kFreeExpansion = 256 << 20;
constexpr int64_t kMostExpansion = 100;
constexpr int64_t kDeflateBestRatio = 1032;
constexpr uint16_t kDeflated = 8;

// An unsigned little-endian number. Those above any file's size are capped, so sums stay in range.
int64_t zip_number(ZipBytes bytes, size_t at, size_t width) {
  uint64_t number = 0;
  for (size_t i = width; i-- > 0;) number = number << 8 | bytes[at + i];
  return static_cast<int64_t>(std::min(number, uint64_t{1} << 60));
}

std::string_view zip_text(ZipBytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

bool is_zip_record(ZipBytes bytes, std::string_view signature, int64_t size) {
  return std::ssize(bytes) >= size && zip_text(bytes).starts_with(signature);
}

[[noreturn]] void fail_on_directory(int64_t offset) {
  fail(ErrorKind::decode, "the zip file's directory is damaged at byte {}", with_commas(offset));
}

struct DirectoryPlace {
  int64_t start = 0;
  int64_t end = 0;
  int64_t count = 0;
  int64_t shift = 0;  // the bytes before the archive proper, as in one that unpacks itself
  bool is_zip64 = false;
};

// A comment may hold the signature too, so a record whose comment ends the file is preferred.
std::optional<size_t> find_end_record(ZipBytes tail) {
  std::optional<size_t> last;
  for (int64_t at = std::ssize(tail) - kEndRecordBytes; at >= 0; --at) {
    if (!is_zip_record(tail.subspan(at), "PK\5\6", kEndRecordBytes)) continue;
    if (at + kEndRecordBytes + zip_number(tail, at + 20, 2) == std::ssize(tail)) return at;
    if (!last) last = at;
  }
  return last;
}

DirectoryPlace find_directory(ByteWindow& file) {
  const int64_t from = std::max<int64_t>(0, file.size() - kLongestField - kEndRecordBytes);
  const ZipBytes tail = file.at(from, file.size() - from);
  const std::optional<size_t> found = find_end_record(tail);
  if (!found) {
    if (!is_zip_record(file.at(0, 4), "PK\3\4", 4)) {
      fail(ErrorKind::decode, "this is not a zip file");
    }
    fail(ErrorKind::decode,
         "the zip file, of {} bytes, is cut short: the directory at its end is missing",
         with_commas(file.size()));
  }
  ZipBytes record = tail.subspan(*found);
  DirectoryPlace place{.end = from + static_cast<int64_t>(*found),
                       .count = zip_number(record, 10, 2)};
  int64_t part = zip_number(record, 4, 2);
  int64_t size = zip_number(record, 12, 4);
  int64_t stated_start = zip_number(record, 16, 4);
  const int64_t locator = place.end - kZip64LocatorBytes;
  if (locator >= kZip64EndRecordBytes &&
      is_zip_record(record = file.at(locator, kZip64LocatorBytes), "PK\6\7", kZip64LocatorBytes)) {
    // The stated place is wrong after a prefix, and the usual one after an extended record.
    for (const int64_t at : {locator - kZip64EndRecordBytes, zip_number(record, 8, 8)}) {
      record = file.at(at, kZip64EndRecordBytes);
      if (at > locator || !is_zip_record(record, "PK\6\6", kZip64EndRecordBytes)) continue;
      place = {.end = at, .count = zip_number(record, 32, 8), .is_zip64 = true};
      part = zip_number(record, 16, 4);
      size = zip_number(record, 40, 8);
      stated_start = zip_number(record, 48, 8);
      break;
    }
    if (!place.is_zip64) fail_on_directory(locator);
  }
  if (part != 0) {
    fail(ErrorKind::decode,
         "this is the last part of a split zip file. Join the parts with `zip -s 0 NAME.zip --out "
         "whole.zip`");
  }
  place.start = place.end - size;
  place.shift = place.start - stated_start;
  if (place.shift < 0) fail_on_directory(place.end);
  return place;
}

// The format's own encoding is code page 437, but macOS and Linux write UTF-8 and do not say so.
// Windows' tools may write backslashes between the parts.
std::string decoded_member_name(std::string_view name) {
  constexpr std::u16string_view kUpperHalf =
      u"ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐"
      u"└┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■\u00a0";
  static_assert(kUpperHalf.size() == 128);
  std::string text;
  const bool is_utf8 = valid_utf8_size(name) == name.size();
  for (const uint8_t byte : is_utf8 ? "" : name) {
    std::array<uint8_t, 4> letter{};
    const auto length =
        utf8proc_encode_char(byte < 0x80 ? byte : kUpperHalf[byte - 0x80], letter.data());
    text += zip_text(ZipBytes(letter).first(length));
  }
  if (is_utf8) text = name;
  // In Shift-JIS and GBK, a letter's second byte may equal a backslash.
  if (is_utf8 || text.find('/') == std::string::npos) std::ranges::replace(text, '\\', '/');
  return text;
}

// Leaves out the empty parts, "." and "..", as unpacking does.
void append_plain_path(std::string& names, std::string_view path) {
  for (size_t begin = 0, end = 0; begin < path.size(); begin = end + 1) {
    end = std::min(path.find('/', begin), path.size());
    const std::string_view part = path.substr(begin, end - begin);
    if (!part.empty() && part != "." && part != "..") names += path.substr(begin, part.size() + 1);
  }
}

// Applies the extra fields that matter: sizes of 64 bits, and the name again in UTF-8.
bool apply_extra_fields(ZipBytes fields, ZipMember& member, std::string_view& name) {
  while (fields.size() >= 4) {
    const int64_t tag = zip_number(fields, 0, 2);
    const size_t size = std::min<size_t>(zip_number(fields, 2, 2), fields.size() - 4);
    ZipBytes field = fields.subspan(4, size);
    fields = fields.subspan(4 + size);
    if (tag == 0x7075 && size > 5 &&
        zip_number(field, 1, 4) == libdeflate_crc32(0, name.data(), name.size())) {
      name = zip_text(field.subspan(5));
    }
    for (int64_t* number : {&member.size, &member.compressed_size, &member.offset}) {
      if (tag != 1 || *number != kSeeZip64) continue;
      if (field.size() < 8) return false;
      *number = zip_number(field, 0, 8);
      field = field.subspan(8);
    }
  }
  return true;
}

struct DirectoryEntries {
  std::vector<ZipMember> members;
  std::string names;
  std::vector<size_t> name_ends = {0};

  DirectoryEntries(ByteWindow& file, const DirectoryPlace& place) {
    for (int64_t at = place.start; at < place.end;) {
      check_interrupt_at(members.size());
      ZipBytes entry = file.at(at, kDirectoryEntryBytes);
      if (!is_zip_record(entry, "PK\1\2", kDirectoryEntryBytes)) fail_on_directory(at);
      const int64_t name_size = zip_number(entry, 28, 2);
      const int64_t extra_size = zip_number(entry, 30, 2);
      const int64_t size = kDirectoryEntryBytes + name_size + extra_size + zip_number(entry, 32, 2);
      if (at + size > place.end) fail_on_directory(at);
      entry = file.at(at, size);
      ZipMember& member = members.emplace_back(member_of(entry));
      std::string_view name = zip_text(entry.subspan(kDirectoryEntryBytes, name_size));
      const ZipBytes extra = entry.subspan(kDirectoryEntryBytes + name_size, extra_size);
      if (!apply_extra_fields(extra, member, name)) fail_on_directory(at);
      append_plain_path(names, decoded_member_name(name.substr(0, name.find('\0'))));
      name_ends.push_back(names.size());
      if (std::ssize(names) >= kFourGiB) {
        fail(ErrorKind::decode, "its members' names take more than 4 GiB, which is the limit");
      }
      at += size;
    }
    // Without Zip64, some tools let the count overflow.
    const int64_t excess = std::ssize(members) - place.count;
    if (place.is_zip64 ? excess != 0 : excess % 0x10000 != 0 && place.count != 0xffff) {
      fail_on_directory(place.end);
    }
    place_members(place);
  }

  std::string_view name(size_t index) const {
    return std::string_view(names).substr(name_ends[index],
                                          name_ends[index + 1] - name_ends[index]);
  }

  static ZipMember member_of(ZipBytes entry) {
    constexpr int kUnix = 3;
    constexpr int kLinkMode = 0xa;
    return {.offset = zip_number(entry, 42, 4),
            .compressed_size = zip_number(entry, 20, 4),
            .size = zip_number(entry, 24, 4),
            .crc = static_cast<uint32_t>(zip_number(entry, 16, 4)),
            .method = static_cast<uint16_t>(zip_number(entry, 10, 2)),
            .is_encrypted = (entry[8] & 1) != 0,
            .is_link = entry[5] == kUnix && entry[41] >> 4 == kLinkMode};
  }

  // Each member ends where the next begins. One read then fetches its header, whose length is not
  // known, with its data; and no bytes can be inflated once for each of many members.
  void place_members(const DirectoryPlace& place) {
    // The Finder of older macOS let offsets overflow, which looks like a prefix of 4 GiB.
    const bool overflows = !place.is_zip64 && place.shift > 0 && place.shift % kFourGiB == 0;
    int64_t shift = overflows ? 0 : place.shift;
    std::vector<int64_t> starts = {place.start};
    for (size_t i = 0; i < members.size(); ++i) {
      if (overflows && i > 0 && members[i].offset + shift < starts.back()) shift += kFourGiB;
      starts.push_back(members[i].offset += shift);
    }
    std::ranges::sort(starts);
    for (ZipMember& member : members) {
      const auto next = std::ranges::lower_bound(starts, member.offset) + 1;
      const int64_t longest = ZipMember::kHeaderBytes + 2 * kLongestField + member.compressed_size;
      member.end =
          member.offset >= place.start ? member.offset : std::min(*next, member.offset + longest);
    }
  }
};

std::string zip_method_name(uint16_t method) {
  switch (method) {
    case 9:
      return "Deflate64";
    case 12:
      return "bzip2";
    case 14:
      return "LZMA";
    case 93:
      return "Zstandard";
    case 95:
      return "XZ";
    case 98:
      return "PPMd";
    default:
      return fmt::format("method {}", method);
  }
}

}  // namespace

std::string ZipMember::obstacle() const {
  if (is_encrypted) return "this member is encrypted. Unpack the zip file with its password";
  if (is_link) return "this member is a symbolic link. Unpack the zip file, or zip the real files";
  if (is_stored() || method == kDeflated) return {};
  return fmt::format(
      "this member is compressed with {}, and only stored and deflated ones are read in place. "
      "Unpack the zip file",
      zip_method_name(method));
}

void ZipMember::check(bool is_read_whole) const {
  if (const std::string cause = obstacle(); !cause.empty()) fail(ErrorKind::decode, "{}", cause);
  if (offset + kHeaderBytes + compressed_size > end) {
    fail(ErrorKind::decode, "the zip file is damaged: this member, at byte {}, overlaps the next",
         with_commas(offset));
  }
  if (is_stored() ? size != compressed_size : size / kDeflateBestRatio > compressed_size) {
    fail(ErrorKind::decode, "the zip file is damaged: this member's {} bytes cannot hold {}",
         with_commas(compressed_size), with_commas(size));
  }
  if (size > kFreeExpansion && size / kMostExpansion > compressed_size) {
    fail(ErrorKind::decode,
         "this member would expand from {} bytes to {}; the limit is {} MiB, or {} times its "
         "compressed size. Unpack the zip file if you trust it",
         with_commas(compressed_size), with_commas(size), kFreeExpansion >> 20, kMostExpansion);
  }
  if (is_read_whole && std::max(size, compressed_size) > kFourGiB) {
    fail(ErrorKind::decode, "this member has {} bytes; the limit for one file is {}",
         with_commas(std::max(size, compressed_size)), with_commas(kFourGiB));
  }
}

int64_t ZipMember::data_offset(std::span<const uint8_t> header) const {
  if (is_zip_record(header, "PK\3\4", kHeaderBytes)) {
    const int64_t data =
        offset + kHeaderBytes + zip_number(header, 26, 2) + zip_number(header, 28, 2);
    if (data + compressed_size <= end) return data;
  }
  fail(ErrorKind::decode, "the zip file is damaged: this member's header, at byte {}, is wrong",
       with_commas(offset));
}

Tensor ZipMember::extract(const Tensor& record, BufferPool* buffers) const {
  const int64_t start = data_offset(record.bytes());
  const Tensor data = Chunk{offset, record}.part(start, start + compressed_size).bytes;
  Tensor content = data;
  if (!is_stored() && compressed_size > 0) {
    content =
        buffers != nullptr ? buffers->lease_bytes(size) : Tensor::allocate(DType::uint8, {size});
    const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>
        inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!inflater) throw std::bad_alloc();
    if (libdeflate_deflate_decompress(inflater.get(), data.data, compressed_size, content.data,
                                      size, nullptr) != LIBDEFLATE_SUCCESS) {
      fail(ErrorKind::decode,
           "the zip file is damaged: this member's data, from byte {}, does not inflate to its {} "
           "bytes",
           with_commas(start), with_commas(size));
    }
  }
  if (content.shape[0] != size || libdeflate_crc32(0, content.data, size) != crc) {
    fail(ErrorKind::decode,
         "the zip file is damaged: this member's data, from byte {}, fails its CRC check",
         with_commas(start));
  }
  return content;
}

ZipDirectory::ZipDirectory(int64_t file_size, const ByteWindow::Fetch& fetch) {
  constexpr int64_t kBytesAtOnce = 16 << 20;
  ByteWindow ends(file_size, fetch, 0, 0);
  const DirectoryPlace place = find_directory(ends);
  ByteWindow file(place.end, fetch, kBytesAtOnce, kBytesAtOnce);
  const DirectoryEntries entries(file, place);

  std::vector<size_t> order(entries.members.size());
  std::iota(order.rbegin(), order.rend(), 0);  // The last of equal names then comes first.
  std::ranges::stable_sort(order, {}, [&](size_t index) { return entries.name(index); });
  std::vector<std::string_view> names;
  names.reserve(order.size());
  members_.reserve(order.size());
  for (const size_t index : order) {
    const std::string_view name = entries.name(index);
    if (name.empty() || (!names.empty() && name == names.back())) continue;
    names.push_back(name);
    members_.push_back(entries.members[index]);
  }
  names_ = NameList(names);
}

size_t ZipDirectory::count_leading(const auto& test) const {
  const auto passes = [&](const ZipMember& member) {
    return test(name(&member - members_.data()));
  };
  return std::ranges::partition_point(members_, passes) - members_.begin();
}

std::optional<size_t> ZipDirectory::find(std::string_view name) const {
  const size_t index = count_leading([&](std::string_view other) { return other < name; });
  return index < size() && names_[index] == name ? std::optional(index) : std::nullopt;
}

std::pair<size_t, size_t> ZipDirectory::below(std::string_view folder) const {
  return {count_leading([&](std::string_view name) { return name < folder; }),
          count_leading(
              [&](std::string_view name) { return name.substr(0, folder.size()) <= folder; })};
}

bool ZipDirectory::has_folder(std::string_view folder) const {
  const auto [first, end] = below(folder);
  return folder.empty() || first < end;
}

std::vector<std::string> ZipDirectory::children(std::string_view folder) const {
  std::vector<std::string> found;
  for (auto [index, end] = below(folder); index < end; ++index) {
    const std::string_view rest = names_[index].substr(folder.size());
    const std::string_view name = rest.substr(0, rest.find('/'));
    const std::string_view child = rest.substr(0, name.size() + 1);
    if (!name.empty() && !is_clutter(name) && (found.empty() || found.back() != child)) {
      found.emplace_back(child);
    }
  }
  return found;
}

}  // namespace stoker
