#include "image/codec/jpeg/header.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "image/codec/bytes.h"
#include "image/codec/jpeg/marker.h"

namespace stoker::jpeg {
namespace {

constexpr size_t kMaxFileBytes = size_t{500} << 20;  // leaves 32-bit bit offsets room to overshoot
constexpr int kTableSlots = 4;

// The code of all ones is reserved, so a table that needs it is overfull too.
bool is_overfull(const HuffmanSpec& table) {
  int used = 0;
  for (int length = 1; length <= kMaxCodeLength; ++length) {
    used += table.counts[length - 1] << (kMaxCodeLength - length);
  }
  return used >= 1 << kMaxCodeLength;
}

// Each read_ function takes a segment's content, and returns false to leave the file to libjpeg.
class HeaderParser {
 public:
  std::optional<Header> parse(FileBytes file) {
    if (file.size() < 2 || file.size() > kMaxFileBytes || file[0] != marker::kPrefix ||
        file[1] != marker::kStartOfImage) {
      return std::nullopt;
    }
    for (size_t at = 2; at + 4 <= file.size() && file[at] == marker::kPrefix;) {
      const uint8_t kind = file[at + 1];
      if (kind == marker::kPrefix) {  // padding
        ++at;
        continue;
      }
      const size_t length = big16(&file[at + 2]);
      if (length < 2 || length > file.size() - at - 2) break;
      if (!read_segment(kind, file.subspan(at + 4, length - 2))) break;
      at += 2 + length;
      if (kind == marker::kStartOfScan) {
        header_.scan_start = static_cast<uint32_t>(at);
        return header_;
      }
    }
    return std::nullopt;
  }

 private:
  bool read_segment(uint8_t kind, FileBytes content) {
    switch (kind) {
      case marker::kBaselineFrame:
      case marker::kExtendedFrame:
        return read_frame(content);
      case marker::kHuffmanTables:
        return read_huffman_tables(content);
      case marker::kQuantizers:
        return read_quantizers(content);
      case marker::kStartOfScan:
        return read_scan(content);
      case marker::kRestartInterval:
        if (content.size() != 2) return false;
        header_.restart_interval = big16(content.data());
        return true;
      case marker::kJfif:
        if (content.size() >= 14 && holds_at(content, 0, {"JFIF\0", 5})) has_jfif_ = true;
        return true;
      case marker::kAdobe:
        if (content.size() >= 12 && holds_at(content, 0, "Adobe")) adobe_transform_ = content[11];
        return true;
      default:
        return kind == marker::kComment ||
               (kind > marker::kJfif && kind <= marker::kLastApplication);
    }
  }

  bool read_frame(FileBytes content) {
    if (header_.component_count != 0 || content.size() < 6 || content[0] != 8) return false;
    const Size size{big16(&content[3]), big16(&content[1])};
    const int count = content[5];
    if (size.area() == 0 || std::max(size.width, size.height) > kMaxSide) return false;
    if ((count != 1 && count != 3) || content.size() != 6 + size_t{3} * count) return false;
    for (int i = 0; i < count; ++i) {
      const FileBytes component = content.subspan(6 + size_t{3} * i);
      const int columns = component[1] >> 4;
      const int rows = component[1] & 15;
      const int most = count == 1 ? 4 : i == 0 ? 2 : 1;
      if (columns < 1 || rows < 1 || columns > most || rows > most) return false;
      if (count > 1 && i == 0) {  // a lone component's MCU is one block, whatever it declares
        header_.luma_columns = columns;
        header_.luma_rows = rows;
      }
      ids_[i] = component[0];
      quantizer_slots_[i] = component[2];
    }
    header_.size = size;
    header_.component_count = count;
    header_.mcu_columns = (size.width - 1) / (8 * header_.luma_columns) + 1;
    header_.mcu_rows = (size.height - 1) / (8 * header_.luma_rows) + 1;
    return count == 1 || (ids_[0] != ids_[1] && ids_[0] != ids_[2] && ids_[1] != ids_[2]);
  }

  bool read_quantizers(FileBytes content) {
    while (!content.empty()) {
      const size_t width = (content[0] >> 4) + 1;
      const int slot = content[0] & 15;
      if (width > 2 || slot >= kTableSlots || content.size() <= width * kBlockSize) return false;
      auto& quantizer = quantizers_[slot].emplace();
      for (size_t i = 0; i < kBlockSize; ++i) {
        const uint8_t* value = &content[1 + i * width];
        quantizer[i] = static_cast<int16_t>(width == 1 ? *value : big16(value));
      }
      content = content.subspan(1 + width * kBlockSize);
    }
    return true;
  }

  bool read_huffman_tables(FileBytes content) {
    while (!content.empty()) {
      const int is_ac = content[0] >> 4;
      const int slot = content[0] & 15;
      if (is_ac > 1 || slot >= kTableSlots || content.size() <= kMaxCodeLength) return false;
      HuffmanSpec& table = (is_ac != 0 ? ac_tables_ : dc_tables_)[slot].emplace();
      std::copy_n(&content[1], kMaxCodeLength, table.counts);
      size_t symbols = 0;
      for (const uint8_t count : table.counts) symbols += count;
      content = content.subspan(1 + kMaxCodeLength);
      if (symbols > std::size(table.symbols) || symbols > content.size()) return false;
      std::copy_n(content.data(), symbols, table.symbols);
      if (is_overfull(table) || (is_ac == 0 && std::ranges::max(table.symbols) > 15)) return false;
      content = content.subspan(symbols);
    }
    return true;
  }

  bool read_scan(FileBytes content) {
    const int count = header_.component_count;
    if (count == 0 || content.size() != 4 + size_t{2} * count || content[0] != count) return false;
    for (int i = 0; i < count; ++i) {
      const FileBytes selector = content.subspan(1 + size_t{2} * i);
      const int dc = selector[1] >> 4;
      const int ac = selector[1] & 15;
      const int quantizer = quantizer_slots_[i];
      if (selector[0] != ids_[i] || std::max({dc, ac, quantizer}) >= kTableSlots) return false;
      if (!dc_tables_[dc] || !ac_tables_[ac] || !quantizers_[quantizer]) return false;
      Component& component = header_.components[i];
      component.dc = *dc_tables_[dc];
      component.ac = *ac_tables_[ac];
      std::ranges::copy(*quantizers_[quantizer], component.quantizer);
    }
    const FileBytes band = content.last(3);
    return band[0] == 0 && band[1] == kBlockSize - 1 && band[2] == 0 && (count == 1 || is_ycbcr());
  }

  bool is_ycbcr() const {
    if (has_jfif_) return true;
    if (adobe_transform_) return *adobe_transform_ == 1;
    return ids_ != std::array<uint8_t, kMaxComponents>{'R', 'G', 'B'};
  }

  Header header_;
  std::array<uint8_t, kMaxComponents> ids_ = {};
  std::array<uint8_t, kMaxComponents> quantizer_slots_ = {};
  std::optional<std::array<int16_t, kBlockSize>> quantizers_[kTableSlots];
  std::optional<HuffmanSpec> dc_tables_[kTableSlots];
  std::optional<HuffmanSpec> ac_tables_[kTableSlots];
  bool has_jfif_ = false;
  std::optional<uint8_t> adobe_transform_;
};

}  // namespace

std::optional<Header> parse_header(std::span<const uint8_t> file) {
  return HeaderParser().parse(file);
}

bool has_whole_scan(std::span<const uint8_t> file, const Header& header) {
  const uint8_t* const last = &file.back();
  for (const uint8_t* at = file.data() + header.scan_start; at < last; ++at) {
    at = static_cast<const uint8_t*>(std::memchr(at, marker::kPrefix, last - at));
    if (at == nullptr) break;
    const uint8_t kind = at[1];
    const bool is_restart =
        kind >= marker::kFirstRestart && kind < marker::kFirstRestart + marker::kRestartCycle;
    if (kind != marker::kStuffing && kind != marker::kPrefix && !is_restart)
      return kind == marker::kEndOfImage;
  }
  return false;
}

}  // namespace stoker::jpeg
