// Expat parses the XML. This follows the few elements that matter:
//
//   annotation/filename, annotation/source/database, annotation/size/{width, height}
//   annotation/object/{name, difficult, truncated, bndbox/{xmin, ymin, xmax, ymax}}
//
// A person's `part` has a name and a box too, one level further down, and is not an object.
#include <expat.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <memory>

#include "base/fail.h"
#include "base/lists.h"
#include "base/text.h"
#include "source/annotated/label_file.h"

namespace stoker {
namespace {

constexpr size_t kDeepestXml = 100;
constexpr double kFarthestVocCorner = 1e6;
constexpr std::array<std::string_view, 4> kCornerNames = {"xmin", "ymin", "xmax", "ymax"};

std::string_view without_blanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// The encoding in an XML declaration, unless it is a form of Unicode. Only a byte order mark can
// show UTF-16, and programs that build the text in memory often declare it wrongly.
std::optional<std::string> declared_encoding(std::string_view text) {
  text = without_blanks(text);
  if (!text.starts_with("<?xml")) return std::nullopt;
  const std::string_view declaration = text.substr(0, text.find("?>"));
  const size_t first = declaration.find_first_of("\"'", declaration.find("encoding"));
  if (first == std::string_view::npos) return std::nullopt;
  const size_t end = declaration.find_first_of("\"'", first + 1);
  std::string name = lower_case(declaration.substr(first + 1, end - first - 1));
  return name.starts_with("utf") ? std::nullopt : std::optional(std::move(name));
}

class VocParser {
 public:
  VocParser() : parser_(XML_ParserCreate("UTF-8"), &XML_ParserFree) {
    if (!parser_) throw std::bad_alloc();
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(
        parser_.get(),
        [](void* self, const char* name, const char** /*attributes*/) {
          guarded(self, [&](VocParser& parser) { parser.enter(name); });
        },
        [](void* self, const char* /*name*/) {
          guarded(self, [](VocParser& parser) { parser.leave(); });
        });
    XML_SetCharacterDataHandler(parser_.get(), [](void* self, const char* text, int length) {
      guarded(self, [&](VocParser& parser) { parser.text_.append(text, length); });
    });
    // Without entities and default attributes, no file expands beyond its own size.
    XML_SetStartDoctypeDeclHandler(
        parser_.get(), [](void* self, const char*, const char*, const char*, int has_subset) {
          guarded(self, [&](VocParser& parser) {
            if (has_subset != 0)
              parser.refuse("a DOCTYPE with entities or other declarations is not read");
          });
        });
  }

  LabelFile parse(std::string_view text) {
    // A declaration must be the very first thing, and editors put blank lines before it.
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    const std::string_view xml = without_blanks(text.substr(0, text.find_last_not_of('\x1A') + 1));
    skipped_lines_ = xml.empty() ? 0 : std::count(text.data(), xml.data(), '\n');
    const XML_Status status = XML_Parse(parser_.get(), xml.data(), static_cast<int>(xml.size()), 1);
    if (error_) std::rethrow_exception(error_);
    if (status == XML_STATUS_OK) return std::move(file_);

    const XML_Error code = XML_GetErrorCode(parser_.get());
    const auto at = static_cast<size_t>(XML_GetCurrentByteIndex(parser_.get()));
    if (code == XML_ERROR_INVALID_TOKEN && at < xml.size() && (xml[at] & 0x80) != 0) {
      refuse(
          "this is not UTF-8 text. Pass the encoding= that the file was saved in, such as "
          "'windows-1252' or 'gbk'");
    }
    if (code == XML_ERROR_NO_ELEMENTS) refuse(xml.empty() ? "it is empty" : "the XML is cut short");
    refuse(fmt::format("the XML is damaged: {}", XML_ErrorString(code)));
  }

 private:
  // Expat is C, so no exception may pass through it.
  static void guarded(void* self, const auto& work) {
    VocParser& parser = *static_cast<VocParser*>(self);
    if (parser.error_) return;
    try {
      work(parser);
    } catch (...) {
      parser.error_ = std::current_exception();
      XML_StopParser(parser.parser_.get(), XML_FALSE);
    }
  }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail(ErrorKind::decode, "line {}: {}.",
         static_cast<int64_t>(XML_GetCurrentLineNumber(parser_.get())) + skipped_lines_, cause);
  }

  void enter(std::string_view name) {
    if (path_.size() == kDeepestXml) refuse("its elements are nested more than 100 deep");
    path_.push_back(lower_case(name));
    text_.clear();
    if (path_.size() == 1 && path_[0] != "annotation") {
      refuse(fmt::format("it starts with <{:.40}>, and a VOC file with <annotation>", name));
    }
    if (path_.size() == 2 && path_[1] == "object") object_ = {};
  }

  void leave() {
    const std::string_view text = without_blanks(text_);
    const std::string_view name = path_.back();
    const size_t depth = path_.size();
    if (depth >= 2 && path_[1] == "object") {
      if (depth == 2) add_object();
      if (depth == 3 && name == "name") object_.name = text;
      if (depth == 3 && name == "difficult") object_.is_difficult = is_set(text);
      if (depth == 3 && name == "truncated") object_.is_truncated = is_set(text);
      const std::optional<size_t> corner = position_of(name, kCornerNames, std::identity());
      if (depth == 4 && path_[2] == "bndbox" && corner) object_.corners[*corner] = number(text);
    } else if (depth == 3 && path_[1] == "size" && (name == "width" || name == "height")) {
      // Some tools write 0, or nothing, for a size that they could not read.
      const double side = text.empty() ? 0 : number(text);
      (name == "width" ? file_.size.width : file_.size.height) =
          side > 0 && side <= kFarthestVocCorner ? static_cast<int>(std::lround(side)) : 0;
    } else if (depth == 3 && name == "database") {
      file_.names_pascal_voc = text.find("VOC20") != std::string_view::npos;
    } else if (depth == 2 && name == "filename") {
      file_.image_name = text;
    }
    path_.pop_back();
    text_.clear();
  }

  static bool is_set(std::string_view text) {
    return label_number(text).value_or(0) != 0 || is_among(lower_case(text), {"true", "yes"});
  }

  double number(std::string_view text) const {
    const std::optional<double> value = label_number(text);
    if (!value)
      refuse(fmt::format("<{}> holds '{:.40}', which is not a number", path_.back(), text));
    return *value;
  }

  void add_object() {
    if (object_.name.empty()) refuse("the object that ends here has no <name>");
    std::array<double, 4> at{};
    for (size_t i = 0; i < at.size(); ++i) {
      if (!object_.corners[i]) {
        refuse(fmt::format("the object that ends here has no <{}> in a <bndbox>", kCornerNames[i]));
      }
      at[i] = *object_.corners[i];
    }
    CocoObject object{.category = std::ssize(file_.names),
                      .is_difficult = object_.is_difficult,
                      .is_truncated = object_.is_truncated,
                      .number = static_cast<int>(file_.objects.size())};
    if (std::ranges::all_of(at,
                            [](double each) { return std::fabs(each) <= kFarthestVocCorner; })) {
      // A box that was dragged up or to the left has its corners the other way round.
      for (size_t axis = 0; axis < 2; ++axis) {
        object.box[axis] = static_cast<float>(std::min(at[axis], at[axis + 2]));
        object.box[axis + 2] = static_cast<float>(std::max(at[axis], at[axis + 2]));
      }
    }
    file_.names.push_back(to_nfc(object_.name));
    file_.objects.push_back(object);
  }

  struct OpenObject {
    std::string name;
    std::array<std::optional<double>, 4> corners;
    bool is_difficult = false;
    bool is_truncated = false;
  };

  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser_;
  std::exception_ptr error_;
  int64_t skipped_lines_ = 0;
  std::vector<std::string> path_;  // the open elements, in lower case
  std::string text_;
  OpenObject object_;
  LabelFile file_;
};

}  // namespace

LabelFile parse_voc_labels(std::string_view bytes, const std::optional<std::string>& encoding) {
  const std::optional<std::string> converted =
      label_text(bytes, encoding ? encoding : declared_encoding(bytes));
  return VocParser().parse(converted ? *converted : bytes);
}

}  // namespace stoker
