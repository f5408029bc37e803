#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

// 18204 as "18,204".
std::string with_commas(int64_t number);

// "a, b, c", cut short with a count when there are many.
std::string join(const std::vector<std::string>& words, size_t most_shown = 20);

// Returns " Did you mean 'x'?" if `word` looks like a typo of one of `known`, and otherwise "".
std::string suggestion(std::string_view word, const std::vector<std::string>& known);

// ASCII letters only, so that the locale changes nothing.
std::string lower_case(std::string_view text);

// Unicode's composed form. Text that is not UTF-8 stays as it is.
std::string to_nfc(std::string_view text);

// Names an enum's values, in their order, for arguments and messages.
#define STOKER_NAMES(Enum, ...)                                                      \
  [[maybe_unused]] inline std::span<const std::string_view> names(Enum /*unused*/) { \
    static constexpr auto kNames = std::to_array<std::string_view>({__VA_ARGS__});   \
    return kNames;                                                                   \
  }

template <class Enum>
std::string_view name_of(Enum value) {
  return names(value)[static_cast<size_t>(value)];
}

}  // namespace stoker
