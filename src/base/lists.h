// What Python writes as `in`, `index()` and a list comprehension.
#pragma once

#include <algorithm>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

namespace stoker {

template <class Items = std::initializer_list<std::string_view>>
bool is_among(const auto& item, const Items& items) {
  return std::find(items.begin(), items.end(), item) != items.end();
}

// The position of the first of `items` whose `key` equals `wanted`.
std::optional<size_t> position_of(const auto& wanted, const auto& items, const auto& key) {
  const auto found = std::ranges::find(items, wanted, key);
  return found != items.end() ? std::optional<size_t>(found - items.begin()) : std::nullopt;
}

// `function` may be a pointer to a member. The results have its type, unless `Result` is given.
template <class Result = void>
auto mapped(const auto& items, const auto& function) {
  using Own = std::decay_t<std::invoke_result_t<decltype(function), decltype(*items.begin())>>;
  std::vector<std::conditional_t<std::is_void_v<Result>, Own, Result>> results;
  results.reserve(items.size());
  for (const auto& item : items) results.emplace_back(std::invoke(function, item));
  return results;
}

}  // namespace stoker
