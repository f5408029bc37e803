// A line of a YOLO label file is a class number and then one of
//
//   x y width height            a box, by its centre; a confidence or a track's id may follow
//   x y width height points     the same with keypoints, each as x y or as x y visibility
//   x y x y x y ...             a polygon, which is also how oriented boxes are written
#include <algorithm>
#include <cmath>
#include <span>

#include "base/fail.h"
#include "source/annotated/label_file.h"

namespace stoker {
namespace {

constexpr int64_t kMostYoloClasses = 1 << 20;

// Objects overhang their image a little. Numbers beyond these must be pixels.
constexpr double kLeastFraction = -1;
constexpr double kGreatestFraction = 2;

bool is_separator(char c) { return c == ' ' || c == '\t' || c == ';'; }
bool is_separator_or_comma(char c) { return is_separator(c) || c == ','; }

void split_words(std::string_view line, bool (*separates)(char),
                 std::vector<std::string_view>& words) {
  words.clear();
  for (size_t first = 0, end = 0; first < line.size(); first = end + 1) {
    for (end = first; end < line.size() && !separates(line[end]);) ++end;
    std::string_view word = line.substr(first, end - first);
    if (word.ends_with(',')) word.remove_suffix(1);
    if (!word.empty()) words.push_back(word);
  }
}

// Editors and joined files leave byte order marks, no-break spaces and DOS's end-of-file mark.
std::string without_invisible_marks(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const size_t mark = text.starts_with("\xEF\xBB\xBF") ? 3
                        : text.starts_with("\xC2\xA0")   ? 2
                        : text.starts_with('\x1A')       ? 1
                                                         : 0;
    plain += mark > 0 ? ' ' : text.front();
    text.remove_prefix(std::max<size_t>(mark, 1));
  }
  return plain;
}

class YoloParser {
 public:
  explicit YoloParser(const YoloFormat& format) : format_(format) {}

  LabelFile parse(std::string_view text) {
    while (!text.empty()) {
      const auto is_line_end = [](char c) { return c == '\n' || c == '\r'; };
      const auto length =
          static_cast<size_t>(std::ranges::find_if(text, is_line_end) - text.begin());
      const std::string_view line = text.substr(0, length);
      ++line_;
      read_line(line.substr(0, line.find('#')));
      text.remove_prefix(length);
      const size_t ending = text.starts_with("\r\r\n") ? 3 : text.starts_with("\r\n") ? 2 : 1;
      text.remove_prefix(std::min(ending, text.size()));
    }
    return std::move(file_);
  }

 private:
  template <class... Parts>
  [[noreturn]] void refuse(fmt::format_string<Parts...> cause, Parts&&... parts) const {
    fail(ErrorKind::decode, "line {}: {}.", line_,
         fmt::format(cause, std::forward<Parts>(parts)...));
  }

  void read_line(std::string_view line) {
    // Commas are decimal commas where something else separates the numbers.
    split_words(line, is_separator, words_);
    if (words_.size() == 1) split_words(line, is_separator_or_comma, words_);
    if (words_.empty()) return;
    numbers_.clear();
    for (const std::string_view word : words_) numbers_.push_back(number_of(word));

    CocoObject object{.category = class_of(numbers_.front())};
    const std::span<const double> values = std::span(numbers_).subspan(1);
    if (format_.keypoints > 0) {
      read_pose(values, object);
    } else if (values.size() == 4 || values.size() == 5) {
      read_box(values, object);
    } else if (values.size() >= 6 && values.size() % 2 == 0) {
      read_polygon(values, object);
    } else {
      refuse("it has {} number(s) after the class; a box has 4, and a polygon an even number{}",
             values.size(), values.size() > 6 ? ". For keypoints, pass kpt_shape=" : "");
    }
    file_.objects.push_back(object);
  }

  double number_of(std::string_view word) const {
    if (const std::optional<double> number = label_number(word)) return *number;
    if (std::ranges::any_of(word, [](char c) { return c < ' ' || c > '~'; })) {
      refuse("it holds characters that are no part of a number");
    }
    refuse("'{:.40}' is not a number", word);
  }

  int64_t class_of(double number) const {
    const int64_t count = format_.classes > 0 ? format_.classes : kMostYoloClasses;
    if (number != std::floor(number)) {
      refuse("it starts with {}, which is not a class's number", number);
    }
    if (number < 0 || number >= static_cast<double>(count)) {
      refuse("it has the class {}, but the classes are numbered from 0 to {}", number, count - 1);
    }
    return static_cast<int64_t>(number);
  }

  // Returns false if one is not finite, which leaves the object with an empty box.
  bool are_fractions(std::span<const double> values) const {
    for (const double value : values) {
      if (!std::isfinite(value)) return false;
      if (value < kLeastFraction || value > kGreatestFraction) {
        refuse("{} is not a fraction of the image's side; divide pixels by its width and height",
               value);
      }
    }
    return true;
  }

  void read_box(std::span<const double> values, CocoObject& object) const {
    if (!are_fractions(values.first(4))) return;
    const double width = values[2];
    const double height = values[3];
    if (width < 0 || height < 0) refuse("the box has a negative width or height");
    const auto edge = [](double centre, double reach) {
      return static_cast<float>(centre + reach);
    };
    object.box = {edge(values[0], -width / 2), edge(values[1], -height / 2),
                  edge(values[0], width / 2), edge(values[1], height / 2)};
    object.area = static_cast<float>(width * height);
  }

  void read_pose(std::span<const double> values, CocoObject& object) {
    const auto width = static_cast<size_t>(format_.keypoint_width);
    const auto count = static_cast<size_t>(format_.keypoints);
    if (values.size() != 4 && values.size() != 4 + count * width) {
      refuse("it has {} number(s) after the class, but a box with kpt_shape [{}, {}] has {}",
             values.size(), count, width, 4 + count * width);
    }
    read_box(values, object);
    object.keypoints = {file_.keypoints.size(), (values.size() - 4) / width * 3};
    for (auto rest = values.subspan(4); !rest.empty(); rest = rest.subspan(width)) {
      // With no visibility, a point that was not labelled is written as negative or as (0, 0).
      const bool is_placed = rest[0] >= 0 && rest[1] >= 0 && rest[0] + rest[1] > 0;
      const double visibility = width == 3 ? std::min(rest[2], 255.0) : is_placed ? 2 : 0;
      const bool is_labelled = visibility > 0 && are_fractions(rest.first(2));
      for (const double value : {rest[0], rest[1], visibility}) {
        file_.keypoints.push_back(is_labelled ? static_cast<float>(value) : 0);
      }
    }
  }

  void read_polygon(std::span<const double> values, CocoObject& object) {
    if (!are_fractions(values)) return;
    const std::vector<float> corners(values.begin(), values.end());
    object.box = {corners[0], corners[1], corners[0], corners[1]};
    double twice_area = 0;
    for (size_t i = 0; i < corners.size(); i += 2) {
      for (size_t axis = 0; axis < 2; ++axis) {
        object.box[axis] = std::min(object.box[axis], corners[i + axis]);
        object.box[axis + 2] = std::max(object.box[axis + 2], corners[i + axis]);
      }
      const size_t next = (i + 2) % corners.size();
      twice_area += values[i] * values[next + 1] - values[next] * values[i + 1];
    }
    object.area = static_cast<float>(std::fabs(twice_area) / 2);
    if (!format_.keeps_polygons) return;
    object.segmentation = {file_.polygons.size(), corners.size() * sizeof(float)};
    file_.polygons.append(reinterpret_cast<const char*>(corners.data()), object.segmentation.size);
  }

  const YoloFormat& format_;
  LabelFile file_;
  int64_t line_ = 0;
  std::vector<std::string_view> words_;
  std::vector<double> numbers_;
};

}  // namespace

LabelFile parse_yolo_labels(std::string_view bytes, const YoloFormat& format) {
  std::optional<std::string> converted = label_text(bytes, std::nullopt);
  if (converted) bytes = *converted;
  if (std::ranges::any_of(bytes, [](uint8_t byte) { return byte >= 0x80 || byte == 0x1A; })) {
    converted = without_invisible_marks(bytes);
    bytes = *converted;
  }
  return YoloParser(format).parse(bytes);
}

}  // namespace stoker
