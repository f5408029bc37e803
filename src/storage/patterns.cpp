#include "storage/patterns.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/fail.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr int64_t kMostNames = 1'000'000;
constexpr int64_t kMostBraces = 64;

void check_name_count(int64_t count, std::string_view pattern) {
  if (count <= kMostNames) return;
  fail(ErrorKind::argument, "{}: the pattern stands for more than {} names.", pattern,
       with_commas(kMostNames));
}

std::optional<int64_t> digits_in(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

// Expands the text between two braces. The result is empty if it is neither a list nor a range.
std::vector<std::string> alternatives(std::string_view inside, std::string_view pattern) {
  std::vector<std::string> items(1);
  int depth = 0;
  for (const char c : inside) {
    depth += int{c == '{'} - int{c == '}'};
    if (c == ',' && depth == 0) {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  if (items.size() > 1) return items;
  items.clear();
  const size_t dots = inside.find("..");
  if (dots == std::string_view::npos) return items;
  const std::string_view from = inside.substr(0, dots);
  const std::string_view to = inside.substr(dots + 2);
  const std::optional<int64_t> first = digits_in(from);
  const std::optional<int64_t> last = digits_in(to);
  if (!first || !last) return items;
  check_name_count(std::abs(*last - *first) + 1, pattern);
  const auto is_padded = [](std::string_view end) { return end.size() > 1 && end[0] == '0'; };
  const size_t width = is_padded(from) || is_padded(to) ? std::max(from.size(), to.size()) : 1;
  const int64_t direction = *last < *first ? -1 : 1;
  for (int64_t i = *first; i != *last + direction; i += direction) {
    items.push_back(fmt::format("{:0{}}", i, width));
  }
  return items;
}

void expand_into(std::vector<std::string>& names, const std::string& text,
                 std::string_view pattern) {
  for (size_t open = text.find('{'); open != std::string::npos; open = text.find('{', open + 1)) {
    size_t close = open;
    for (int depth = 1; depth > 0 && ++close < text.size();) {
      depth += int{text[close] == '{'} - int{text[close] == '}'};
    }
    if (close == text.size()) continue;
    const auto items = alternatives(text.substr(open + 1, close - open - 1), pattern);
    for (const std::string& item : items) {
      expand_into(names, text.substr(0, open) + item + text.substr(close + 1), pattern);
    }
    if (!items.empty()) return;
  }
  names.push_back(text);
  check_name_count(std::ssize(names), pattern);
}

// "train@128" is "train-00000-of-00128" and so on.
std::string with_count_as_braces(const std::string& pattern) {
  const size_t at = pattern.rfind('@');
  const auto count = at == std::string::npos ? std::nullopt : digits_in(pattern.substr(at + 1));
  if (count.value_or(0) == 0) return pattern;
  return fmt::format("{}-{{00000..{:05}}}-of-{:05}", pattern.substr(0, at), *count - 1, *count);
}

std::vector<FileEntry> sorted_matches(const Storage& storage, const std::string& pattern) {
  std::vector<FileEntry> files = storage.match(pattern);
  std::erase_if(files, [](const FileEntry& file) { return is_clutter(name_part(file.path)); });
  if (files.empty()) fail(ErrorKind::not_found, "{}: no file matches the pattern.", pattern);
  std::ranges::sort(files, [](const auto& a, const auto& b) { return a.path < b.path; });
  return files;
}

}  // namespace

std::vector<std::string> expand_braces(const std::string& pattern) {
  if (std::ranges::count(pattern, '{') > kMostBraces) {
    fail(ErrorKind::argument, "a pattern may have at most {} pairs of braces.", kMostBraces);
  }
  std::vector<std::string> names;
  expand_into(names, pattern, pattern);
  return names;
}

bool has_wildcards(std::string_view pattern) {
  // In a web address, ? starts the query and [] holds a host.
  // A password may hold a *, and the address may end a chain such as zip://*.tar::https://...
  for (const std::string_view protocol : {"http://", "https://"}) {
    const size_t start = is_url(pattern) ? pattern.find(protocol) : std::string_view::npos;
    if (start == std::string_view::npos) continue;
    const std::string_view address = pattern.substr(0, pattern.find('?', start));
    return has_wildcards(pattern.substr(0, start)) ||
           address.find('*', address.find('/', start + protocol.size())) != std::string_view::npos;
  }
  return pattern.find_first_of("*?[") != std::string_view::npos;
}

bool stands_for_many(const std::string& pattern) {
  return has_wildcards(pattern) || pattern.find('{') != std::string::npos ||
         with_count_as_braces(pattern) != pattern;
}

std::vector<FileEntry> require_files(const Storage& storage,
                                     const std::vector<std::string>& paths) {
  std::vector<std::optional<FileEntry>> found = storage.look_up(paths);
  const auto missing = std::count(found.begin(), found.end(), std::nullopt);
  std::vector<FileEntry> files;
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!found[i]) {
      fail(ErrorKind::not_found, "{}: there is no such file.{}", paths[i],
           missing > 1 ? fmt::format(" {} of the {} named are missing.", missing, paths.size())
                       : "");
    }
    files.push_back(*std::move(found[i]));
  }
  return files;
}

std::vector<FileEntry> find_files(const Storage& storage,
                                  const std::vector<std::string>& patterns) {
  std::vector<FileEntry> files;
  std::vector<std::string> names;  // looked up together, which saves remote requests
  const auto add = [&](const std::vector<FileEntry>& more) {
    files.insert(files.end(), more.begin(), more.end());
  };
  const auto is_a_name = [&](const std::string& path) {
    return !storage.is_remote() && storage.look_up({path}).front();
  };
  for (const std::string& pattern : patterns) {
    if (is_a_name(pattern)) {
      names.push_back(pattern);
      continue;
    }
    for (std::string& name : expand_braces(with_count_as_braces(pattern))) {
      if (!has_wildcards(name) || is_a_name(name)) {
        names.push_back(std::move(name));
        continue;
      }
      add(require_files(storage, names));
      names.clear();
      add(sorted_matches(storage, name));
    }
  }
  add(require_files(storage, names));
  return files;
}

}  // namespace stoker
