#include "record/columnar/snappy_blocks.h"

#include <cstring>

#include "base/fail.h"
#include "base/system/thread_context.h"

namespace stoker {
namespace {

constexpr int64_t kLongestTag = 5;

// A literal, whose bytes follow its tag, or a copy of earlier output.
struct Element {
  int64_t tag_size = 0;  // 0 if the tag is cut short or damaged
  int64_t length = 0;
  int64_t distance = 0;  // 0 for a literal

  int64_t stored_size() const { return tag_size + (distance == 0 ? length : 0); }
};

Element element_in(std::span<const uint8_t> bytes) {
  if (bytes.empty()) return {};
  const int type = bytes[0] & 3;
  const int64_t high = bytes[0] >> 2;
  const int64_t extra = type == 0 ? std::max<int64_t>(high - 59, 0) : type == 3 ? 4 : type;
  if (std::ssize(bytes) <= extra) return {};
  int64_t number = 0;
  for (int64_t i = extra; i > 0; --i) number = number << 8 | bytes[i];
  if (type == 0) return {extra + 1, (extra > 0 ? number : high) + 1};
  const Element copy = type == 1 ? Element{2, (high & 7) + 4, (high >> 3) << 8 | number}
                                 : Element{extra + 1, high + 1, number};
  return copy.distance > 0 ? copy : Element{};
}

}  // namespace

std::vector<uint32_t> find_snappy_blocks(ByteWindow& stream, int64_t size) {
  int64_t at = 0;
  int64_t declared = 0;
  for (const uint8_t byte : stream.at(0, kLongestTag)) {
    declared |= int64_t{byte & 127} << (7 * at++);
    if (byte < 128) break;
  }
  if (declared != size) return {};
  std::vector<uint32_t> starts;
  for (int64_t done = 0; done < size;) {
    check_interrupt();
    starts.push_back(static_cast<uint32_t>(at));
    const int64_t block = std::min(kSnappyBlock, size - done);
    for (int64_t filled = 0; filled < block;) {
      const Element element = element_in(stream.at(at, kLongestTag));
      if (element.tag_size == 0 || element.distance > filled || element.length > block - filled) {
        return {};
      }
      at += element.stored_size();
      filled += element.length;
    }
    done += block;
  }
  if (at != stream.size()) return {};
  starts.push_back(static_cast<uint32_t>(at));
  return starts;
}

Tensor decompress_snappy_part(std::span<const uint8_t> blocks, int64_t begin, int64_t end,
                              BufferPool* buffers) {
  Tensor output =
      buffers != nullptr ? buffers->lease_bytes(end) : Tensor::allocate(DType::uint8, {end});
  auto* bytes = output.as<uint8_t>();
  for (int64_t filled = 0; filled < end;) {
    const Element element = element_in(blocks);
    if (element.tag_size == 0 || element.stored_size() > std::ssize(blocks) ||
        element.distance > filled) {
      fail(ErrorKind::decode, "the page's Snappy data is damaged");
    }
    const int64_t length = std::min(element.length, end - filled);
    if (element.distance == 0) {
      std::memcpy(bytes + filled, &blocks[element.tag_size], length);
    } else {  // A copy may overlap its own output.
      for (int64_t i = filled; i < filled + length; ++i) bytes[i] = bytes[i - element.distance];
    }
    filled += length;
    blocks = blocks.subspan(element.stored_size());
  }
  return Chunk{0, output}.part(begin, end).bytes;
}

std::optional<int64_t> find_snappy_literal(ByteWindow& stream, int64_t block_start, int64_t begin,
                                           int64_t end) {
  for (int64_t at = block_start, filled = 0; filled <= begin;) {
    const Element element = element_in(stream.at(at, kLongestTag));
    if (element.tag_size == 0) break;
    if (element.distance == 0 && end <= filled + element.length) {
      return at + element.tag_size + begin - filled;
    }
    at += element.stored_size();
    filled += element.length;
  }
  return std::nullopt;
}

}  // namespace stoker
