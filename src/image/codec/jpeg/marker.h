#pragma once

#include <cstdint>

// The byte that follows 0xFF.
namespace stoker::jpeg::marker {

inline constexpr uint8_t kPrefix = 0xFF;
inline constexpr uint8_t kStuffing = 0x00;  // not a marker: the 0xFF before it is entropy data
inline constexpr uint8_t kBaselineFrame = 0xC0;
inline constexpr uint8_t kExtendedFrame = 0xC1;
inline constexpr uint8_t kProgressiveFrame = 0xC2;
inline constexpr uint8_t kHuffmanTables = 0xC4;
inline constexpr uint8_t kReservedFrame = 0xC8;
inline constexpr uint8_t kArithmeticTables = 0xCC;
inline constexpr uint8_t kLastFrame = 0xCF;
inline constexpr uint8_t kFirstRestart = 0xD0;
inline constexpr int kRestartCycle = 8;
inline constexpr uint8_t kStartOfImage = 0xD8;
inline constexpr uint8_t kEndOfImage = 0xD9;
inline constexpr uint8_t kStartOfScan = 0xDA;
inline constexpr uint8_t kQuantizers = 0xDB;
inline constexpr uint8_t kRestartInterval = 0xDD;
inline constexpr uint8_t kJfif = 0xE0;  // the first of the sixteen application markers
inline constexpr uint8_t kExif = 0xE1;
inline constexpr uint8_t kAdobe = 0xEE;
inline constexpr uint8_t kLastApplication = 0xEF;
inline constexpr uint8_t kJpegLsFrame = 0xF7;
inline constexpr uint8_t kComment = 0xFE;

}  // namespace stoker::jpeg::marker
