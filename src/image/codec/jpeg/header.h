// The header of a JPEG, as plain data that can be copied to a GPU.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>

#include "base/image.h"
#include "base/portable.h"

namespace stoker::jpeg {

inline constexpr int kMaxComponents = 3;
inline constexpr size_t kMaxMcuBlocks = 6;
inline constexpr int kMaxSide = 65500;  // libjpeg's limit
inline constexpr int kBlockSize = 64;
inline constexpr int kMaxCodeLength = 16;

// A Huffman table as the file gives it. The parser has checked that it is not overfull.
struct HuffmanSpec {
  uint8_t counts[kMaxCodeLength] = {};  // how many codes have 1, 2, ... 16 bits
  uint8_t symbols[256] = {};            // in the order of their codes

  bool operator==(const HuffmanSpec&) const = default;
};

struct Component {
  int16_t quantizer[kBlockSize] = {};  // in zigzag order
  HuffmanSpec dc;
  HuffmanSpec ac;
};

// The image is a grid of MCUs. Each holds luma_columns x luma_rows blocks of the first component,
// row by row, and then one block of each other component.
struct Header {
  Size size;
  int component_count = 0;  // 1 for grey, 3 for YCbCr
  int luma_columns = 1;     // 1 or 2
  int luma_rows = 1;        // 1 or 2
  int mcu_columns = 0;
  int mcu_rows = 0;
  int restart_interval = 0;  // MCUs between restart markers, or 0
  uint32_t scan_start = 0;   // where the entropy data starts in the file
  Component components[kMaxComponents];

  STOKER_PORTABLE int luma_blocks() const { return luma_columns * luma_rows; }
  STOKER_PORTABLE int mcu_blocks() const { return luma_blocks() + component_count - 1; }
  STOKER_PORTABLE int mcu_count() const { return mcu_columns * mcu_rows; }

  Size blocks_in_mcu(int component) const {
    return component == 0 ? Size{luma_columns, luma_rows} : Size{1, 1};
  }

  // The component of an MCU's block.
  STOKER_PORTABLE int component_of(int block) const {
    return block < luma_blocks() ? 0 : block - luma_blocks() + 1;
  }
};

// Returns nothing for a file that is left to libjpeg: one that is not an 8-bit, single-scan Huffman
// JPEG in grey, 4:4:4, 4:2:2, 4:2:0 or 4:4:0, or is too large for 32-bit bit offsets.
std::optional<Header> parse_header(std::span<const uint8_t> file);

// A scan of a progressive file holds some bits of a band of coefficients. A DC scan may have
// several components.
struct Scan {
  int component_count = 0;
  int components[kMaxComponents] = {};
  int first = 0;  // the band, in zigzag order
  int last = 0;
  int low_bit = 0;
  bool refines = false;      // it adds only that bit to earlier scans
  int restart_interval = 0;  // or 0
  HuffmanSpec codes[kMaxComponents];

  // A refining DC scan is plain bits.
  int coded_components() const { return first == 0 && refines ? 0 : component_count; }
};

// Reads the entropy data that starts at an offset in the file. Returns its size in bytes, or
// nothing to give up.
using ScanVisitor = std::function<std::optional<size_t>(const Header&, const Scan&, size_t)>;

// Parses a progressive file to its end. The header has no Huffman tables, as the scans have their
// own. Returns nothing for what parse_header() would leave to libjpeg, for more than 100 scans, and
// unless the scans give every bit of every coefficient once and in order.
std::optional<Header> parse_progressive(std::span<const uint8_t> file, const ScanVisitor& visit);

// Parses a baseline or progressive file whose scans run on to the end-of-image marker, with no
// other marker inside them but restarts. libjpeg gives an image for every such file, though damaged
// entropy data makes it a wrong one.
std::optional<Header> parse_whole_file(std::span<const uint8_t> file);

}  // namespace stoker::jpeg
