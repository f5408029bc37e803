#pragma once

#include <cstdint>
#include <string_view>

namespace stoker {

// XXH3, which is the same on every platform and in every release. Chain hashes through `seed`.
uint64_t hash_text(std::string_view text, uint64_t seed = 0);

}  // namespace stoker
