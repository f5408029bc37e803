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

constexpr uint32_t times_x(uint32_t crc) { return (crc >> 1) ^ (0x82f63b78 & (0 - (crc & 1))); }

constexpr std::array<uint32_t, 256> kCrcOfByte = [] {
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte;
    for (int bit = 0; bit < 8; ++bit) crc = times_x(crc);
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

// Multiplies two polynomials modulo the CRC's. The top bit is the constant term.
constexpr uint32_t multiply(uint32_t a, uint32_t b) {
  uint32_t product = 0;
  for (; a != 0; a <<= 1, b = times_x(b)) product ^= b & (0 - (a >> 31));
  return product;
}

constexpr size_t kStripBytes = 4096;

// Multiplying a CRC by this extends it by a strip of zeros.
constexpr uint32_t kPastStrip = [] {
  uint32_t power = 1U << 30;  // x
  for (size_t bits = 1; bits < 8 * kStripBytes; bits *= 2) power = multiply(power, power);
  return power;
}();

uint64_t word_at(const uint8_t* bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof(word));
  return word;
}

STOKER_CRC_TARGET uint32_t crc_by_instruction(FileBytes bytes) {
  uint64_t crc = UINT32_MAX;
  // The instruction takes three cycles, but one can start in each, so three strips go at once.
  for (; bytes.size() >= 3 * kStripBytes; bytes = bytes.subspan(3 * kStripBytes)) {
    uint64_t second = 0;
    uint64_t third = 0;
    for (size_t i = 0; i < kStripBytes; i += sizeof(uint64_t)) {
      crc = extend_by_word(crc, word_at(&bytes[i]));
      second = extend_by_word(second, word_at(&bytes[kStripBytes + i]));
      third = extend_by_word(third, word_at(&bytes[2 * kStripBytes + i]));
    }
    for (const uint64_t next : {second, third}) {
      crc = multiply(kPastStrip, static_cast<uint32_t>(crc)) ^ next;
    }
  }
  for (; bytes.size() >= sizeof(uint64_t); bytes = bytes.subspan(sizeof(uint64_t))) {
    crc = extend_by_word(crc, word_at(bytes.data()));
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
