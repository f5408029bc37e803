#include "source/annotated/json_cursor.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/fail.h"
#include "stoker/value.h"

namespace stoker {
namespace {

constexpr int kDeepestNesting = 200;

}  // namespace

JsonCursor::JsonCursor(std::string_view text, std::string file)
    : text_(text), file_(std::move(file)) {}

char JsonCursor::peek() {
  for (; next_ < text_.size(); ++next_) {
    const char c = text_[next_];
    if (c != ' ' && c != '\n' && c != '\r' && c != '\t') return c;
  }
  return 0;
}

bool JsonCursor::take(char mark) {
  if (peek() != mark) return false;
  ++next_;
  return true;
}

bool JsonCursor::take_word(std::string_view word) {
  if (peek() != word.front() || !text_.substr(next_).starts_with(word)) return false;
  next_ += word.size();
  return true;
}

void JsonCursor::expect(char mark, std::string_view what) {
  if (!take(mark)) refuse_next(what);
}

void JsonCursor::expect_end() {
  if (peek() != 0) refuse_next("the end of the file");
}

std::string JsonCursor::text() {
  expect('"', "text in double quotes");
  const size_t first = next_;
  bool has_escapes = false;
  for (; next_ < text_.size() && text_[next_] != '"'; ++next_) {
    if (text_[next_] != '\\') continue;
    has_escapes = true;
    ++next_;
  }
  next_ = std::min(next_, text_.size());
  const size_t length = next_ - first;
  expect('"', "a closing quote");
  if (!has_escapes) return std::string(text_.substr(first, length));
  try {
    return *Value::from_json(text_.substr(first - 1, length + 2)).text();
  } catch (const Error&) {
    refuse(R"(the text has a bad escape; a backslash is written \\)");
  }
}

double JsonCursor::real() {
  if (take_word("null")) return std::nan("");
  if (take_word("true")) return 1;
  if (take_word("false")) return 0;
  const bool is_quoted = take('"');
  double value = 0;
  const auto [end, error] =
      std::from_chars(text_.data() + next_, text_.data() + text_.size(), value);
  if (error == std::errc::invalid_argument) refuse_next("a number");
  if (error == std::errc::result_out_of_range) value = std::nan("");
  next_ = static_cast<size_t>(end - text_.data());
  if (is_quoted) expect('"', "the end of a number");
  return value;
}

double JsonCursor::number() {
  peek();
  const size_t first = next_;
  const double value = real();
  if (std::isfinite(value)) return value;
  next_ = first;
  refuse_next("a finite number");
}

int64_t JsonCursor::integer() {
  const bool is_quoted = peek() == '"';
  const size_t first = next_ + (is_quoted ? 1 : 0);
  const double value = number();
  if (std::fabs(value) < 0x1p53 && value == std::floor(value)) return static_cast<int64_t>(value);
  // Hashes that serve as ids have more digits than a double keeps.
  int64_t exact = 0;
  const char* last = text_.data() + next_ - (is_quoted ? 1 : 0);
  const auto [end, error] = std::from_chars(text_.data() + first, last, exact);
  if (error != std::errc() || end != last) {
    refuse(fmt::format("expected a whole number of 64 bits; got {}", value));
  }
  return exact;
}

void JsonCursor::skip(int depth) {
  if (depth > kDeepestNesting) refuse(fmt::format("nested more than {} deep", kDeepestNesting));
  const char first = peek();
  if (first == '{') {
    object([&](std::string_view /*key*/) { skip(depth + 1); });
  } else if (first == '[') {
    array([&] { skip(depth + 1); });
  } else if (first == '"') {
    text();
  } else {
    real();
  }
}

void JsonCursor::refuse_next(std::string_view expected) {
  if (next_ >= text_.size()) refuse(fmt::format("expected {}, but the file ends", expected));
  std::string found(text_.substr(next_, 16));
  std::ranges::replace_if(
      found, [](char c) { return c < ' ' || c > '~'; }, ' ');
  refuse(fmt::format("expected {}; got '{}'", expected, found));
}

void JsonCursor::refuse(std::string_view cause) const {
  const std::string_view before = text_.substr(0, next_);
  const size_t line_start = before.rfind('\n') + 1;
  fail(ErrorKind::decode, "{}: line {}, column {}: {}.", file_,
       std::ranges::count(before, '\n') + 1, next_ - line_start + 1, cause);
}

}  // namespace stoker
