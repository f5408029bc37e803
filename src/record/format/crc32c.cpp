#include "record/format/crc32c.h"

#include <array>
#include <cstring>

#include "base/system/system.h"

#if defined(__x86_64__)
#include <nmmintrin.h>
#define STOKER_CRC_TARGET __attribute__((target("sse4.2")))
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#define STOKER_CRC_TARGET
#endif

namespace stoker {
namespace {

constexpr std::array<uint32_t, 256> kCrcOfByte = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0x82f63b78 : 0);
    table[byte] = crc;
  }
  return table;
}();

uint32_t extend_by_table(uint32_t crc, FileBytes bytes) {
  for (const uint8_t byte : bytes) crc = (crc >> 8) ^ kCrcOfByte[(crc ^ byte) & 0xff];
  return crc;
}

#ifdef STOKER_CRC_TARGET

#ifdef __x86_64__
STOKER_CRC_TARGET uint64_t extend_by_word(uint64_t crc, uint64_t word) {
  return _mm_crc32_u64(crc, word);
}
#else
// GCC and Clang disagree on how one function asks for the intrinsic.
uint64_t extend_by_word(uint64_t crc, uint64_t word) {
  asm(".arch_extension crc\n\tcrc32cx %w0, %w0, %x1" : "+r"(crc) : "r"(word));
  return crc;
}
#endif

STOKER_CRC_TARGET uint32_t crc_by_instruction(FileBytes bytes) {
  uint64_t crc = UINT32_MAX;
  for (; bytes.size() >= sizeof(uint64_t); bytes = bytes.subspan(sizeof(uint64_t))) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data(), sizeof(word));
    crc = extend_by_word(crc, word);
  }
  return ~extend_by_table(static_cast<uint32_t>(crc), bytes);
}

#endif

}  // namespace

uint32_t crc32c_by_table(FileBytes bytes) { return ~extend_by_table(UINT32_MAX, bytes); }

uint32_t crc32c(FileBytes bytes) {
#ifdef STOKER_CRC_TARGET
  static const bool has_instruction = has_crc_instruction();
  if (has_instruction) return crc_by_instruction(bytes);
#endif
  return crc32c_by_table(bytes);
}

}  // namespace stoker
