#pragma once

#include <cstdint>

#include "image/codec/bytes.h"

namespace stoker {

// CRC-32C (Castagnoli), with the CPU's instruction where it has one.
uint32_t crc32c(FileBytes bytes);
uint32_t crc32c_by_table(FileBytes bytes);

}  // namespace stoker
