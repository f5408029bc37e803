#include "image/codec/jpeg/header.h"

#include <algorithm>
#include <array>
#include <utility>

#include "image/codec/bytes.h"
#include "image/codec/jpeg/marker.h"

namespace stoker::jpeg {
namespace {

constexpr size_t kMaxFileBytes = size_t{500} << 20;  // leaves 32-bit bit offsets room to overshoot
constexpr int kTableSlots = 4;
constexpr int kMostScans = 100;
constexpr int kHighestLowBit = 13;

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
  // Without `visit` it parses a baseline file, up to its entropy data.
  explicit HeaderParser(const ScanVisitor* visit = nullptr) : visit_(visit) {}

  std::optional<Header> parse(FileBytes file) {
    if (file.size() < 2 || file.size() > kMaxFileBytes || file[0] != marker::kPrefix ||
        file[1] != marker::kStartOfImage) {
      return std::nullopt;
    }
    for (size_t at = 2; at + 2 <= file.size() && file[at] == marker::kPrefix;) {
      const uint8_t kind = file[at + 1];
      if (kind == marker::kPrefix) {  // padding
        ++at;
        continue;
      }
      if (kind == marker::kEndOfImage && has_every_bit()) return header_;
      const size_t length = at + 4 <= file.size() ? big16(&file[at + 2]) : 0;
      if (length < 2 || length > file.size() - at - 2) break;
      if (!read_segment(kind, file.subspan(at + 4, length - 2))) break;
      at += 2 + length;
      if (kind != marker::kStartOfScan) continue;
      if (visit_ == nullptr) {
        header_.scan_start = static_cast<uint32_t>(at);
        return header_;
      }
      const std::optional<size_t> data_bytes = (*visit_)(header_, *scan_, at);
      if (!data_bytes) break;
      at += *data_bytes;
    }
    return std::nullopt;
  }

 private:
  bool read_segment(uint8_t kind, FileBytes content) {
    switch (kind) {
      case marker::kBaselineFrame:
      case marker::kExtendedFrame:
        return visit_ == nullptr && read_frame(content);
      case marker::kProgressiveFrame:
        return visit_ != nullptr && read_frame(content);
      case marker::kHuffmanTables:
        return read_huffman_tables(content);
      case marker::kQuantizers:
        return read_quantizers(content);
      case marker::kStartOfScan:
        return visit_ == nullptr ? read_scan(content) : read_progressive_scan(content);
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

  bool read_progressive_scan(FileBytes content) {
    const int count = content.empty() ? 0 : content[0];
    if (count < 1 || count > header_.component_count || content.size() != 4 + size_t{2} * count) {
      return false;
    }
    if (++scan_count_ > kMostScans) return false;
    if (scan_count_ == 1 && header_.component_count > 1 && !is_ycbcr()) return false;
    const FileBytes band = content.last(3);
    const int high_bit = band[2] >> 4;
    Scan& scan = scan_.emplace(
        Scan{count, {}, band[0], band[1], band[2] & 15, high_bit != 0, header_.restart_interval});
    const bool is_dc = scan.first == 0;
    if (is_dc ? scan.last != 0 : scan.last < scan.first || scan.last >= kBlockSize || count > 1) {
      return false;
    }
    if (scan.low_bit > kHighestLowBit || (scan.refines && scan.low_bit != high_bit - 1))
      return false;
    for (int i = 0, component = 0; i < count; ++i, ++component) {
      const FileBytes selector = content.subspan(1 + size_t{2} * i);
      while (component < header_.component_count && ids_[component] != selector[0]) ++component;
      if (component == header_.component_count || !add_bits(component, scan)) return false;
      scan.components[i] = component;
      if (i >= scan.coded_components()) continue;
      const int slot = is_dc ? selector[1] >> 4 : selector[1] & 15;
      const auto& tables = is_dc ? dc_tables_ : ac_tables_;
      if (slot >= kTableSlots || !tables[slot]) return false;
      scan.codes[i] = *tables[slot];
    }
    return true;
  }

  bool add_bits(int component, const Scan& scan) {
    uint8_t* const given = given_bits_[component];
    // A component keeps the quantiser that stood at its first scan.
    if (std::all_of(given, given + kBlockSize, std::logical_not())) {
      const int slot = quantizer_slots_[component];
      if (slot >= kTableSlots || !quantizers_[slot]) return false;
      std::ranges::copy(*quantizers_[slot], header_.components[component].quantizer);
    }
    const auto bits = static_cast<uint8_t>(kAllBits - scan.low_bit);
    for (int k = scan.first; k <= scan.last; ++k) {
      if (std::exchange(given[k], bits) != (scan.refines ? bits - 1 : 0)) return false;
    }
    return true;
  }

  // libjpeg smooths the blocks of a file that lacks some.
  bool has_every_bit() const {
    for (int i = 0; i < header_.component_count; ++i) {
      if (std::ranges::count(given_bits_[i], kAllBits) != kBlockSize) return false;
    }
    return scan_count_ > 0;
  }

  bool is_ycbcr() const {
    if (has_jfif_) return true;
    if (adobe_transform_) return *adobe_transform_ == 1;
    return ids_ != std::array<uint8_t, kMaxComponents>{'R', 'G', 'B'};
  }

  static constexpr uint8_t kAllBits = 16;

  const ScanVisitor* visit_;
  Header header_;
  std::optional<Scan> scan_;
  int scan_count_ = 0;
  uint8_t given_bits_[kMaxComponents][kBlockSize] = {};  // of each coefficient, from the top
  std::array<uint8_t, kMaxComponents> ids_ = {};
  std::array<uint8_t, kMaxComponents> quantizer_slots_ = {};
  std::optional<std::array<int16_t, kBlockSize>> quantizers_[kTableSlots];
  std::optional<HuffmanSpec> dc_tables_[kTableSlots];
  std::optional<HuffmanSpec> ac_tables_[kTableSlots];
  bool has_jfif_ = false;
  std::optional<uint8_t> adobe_transform_;
};

// Returns where the first marker other than a restart is.
std::optional<size_t> bytes_in_scan(FileBytes data) {
  const std::string_view text = as_text(data);
  for (size_t at = 0; (at = text.find('\xFF', at)) != text.npos && at + 1 < data.size(); ++at) {
    const uint8_t kind = data[at + 1];
    const bool is_restart =
        kind >= marker::kFirstRestart && kind < marker::kFirstRestart + marker::kRestartCycle;
    if (kind != marker::kStuffing && kind != marker::kPrefix && !is_restart) return at;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Header> parse_header(std::span<const uint8_t> file) {
  return HeaderParser().parse(file);
}

std::optional<Header> parse_progressive(std::span<const uint8_t> file, const ScanVisitor& visit) {
  return HeaderParser(&visit).parse(file);
}

std::optional<Header> parse_whole_file(std::span<const uint8_t> file) {
  if (const std::optional<Header> header = parse_header(file)) {
    const std::optional<size_t> bytes = bytes_in_scan(file.subspan(header->scan_start));
    const bool is_whole = bytes && file[header->scan_start + *bytes + 1] == marker::kEndOfImage;
    return is_whole ? header : std::nullopt;
  }
  return parse_progressive(file, [&](const Header&, const Scan&, size_t start) {
    return bytes_in_scan(file.subspan(start));
  });
}

}  // namespace stoker::jpeg
