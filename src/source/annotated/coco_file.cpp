#include "source/annotated/coco_file.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "base/fail.h"
#include "base/system/thread_context.h"
#include "source/annotated/segmentation.h"

namespace stoker {
namespace {

constexpr size_t kNoImage = SIZE_MAX;
constexpr size_t kObjectsBetweenChecks = 4096;

// LVIS names no files, but its addresses end in COCO's folder and name.
std::string file_name_in(const std::string& address) {
  const size_t last = address.rfind('/');
  if (last == std::string::npos || last == 0) return address;
  return address.substr(address.rfind('/', last - 1) + 1);
}

// Windows PowerShell saves UTF-16. JSON has non-ASCII text only in strings, where it is escaped.
std::string escaped_utf16(std::string_view text) {
  const size_t high = text.front() == '\xFE' ? 0 : 1;
  std::string ascii;
  for (size_t i = 2; i + 1 < text.size(); i += 2) {
    const int unit =
        static_cast<uint8_t>(text[i + high]) << 8 | static_cast<uint8_t>(text[i + 1 - high]);
    ascii += unit < 128 ? std::string(1, static_cast<char>(unit)) : fmt::format("\\u{:04x}", unit);
  }
  return ascii;
}

bool is_finite_float(double number) {
  return std::fabs(number) <= std::numeric_limits<float>::max();
}

// The lists may come in any order, so objects hold a slot for their image until all is read.
class CocoParser {
 public:
  CocoParser(std::string_view text, const std::string& name, bool keeps_masks)
      : json_(text, name), name_(name), keeps_masks_(keeps_masks) {}

  CocoFile parse() {
    if (json_.peek() == '[') {
      json_.refuse("this is a list, as results are; annotations are an object with 'images'");
    }
    json_.object([&](std::string_view key) {
      if (key == "images") {
        json_.array([&] { read_image(); });
      } else if (key == "annotations") {
        json_.array([&] { read_annotation(); });
      } else if (key == "categories") {
        json_.array([&] { read_category(); });
      } else {
        json_.skip();
      }
    });
    json_.expect_end();
    if (file_.images.empty()) fail(ErrorKind::decode, "{}: it lists no 'images'.", name_);
    if (!has_boxes_ && !file_.objects.empty()) {
      fail(ErrorKind::decode, "{}: no annotation has a 'bbox' or a 'segmentation'.", name_);
    }
    link_objects();
    return std::move(file_);
  }

  CocoFile::Categories parse_categories() {
    json_.array([&] { read_category(); });
    return std::move(file_.categories);
  }

 private:
  std::string read_id() {
    return json_.peek() == '"' ? json_.text() : std::to_string(json_.integer());
  }

  size_t slot_of(const std::string& id) {
    const auto [entry, is_new] = slots_.try_emplace(id, slots_.size());
    if (is_new) image_in_slot_.push_back(kNoImage);
    return entry->second;
  }

  int read_side() {
    const int64_t side = json_.integer();
    if (side < 0 || side > 1 << 20) json_.refuse("a width or height must be from 0 to 1,048,576");
    return static_cast<int>(side);
  }

  void read_image() {
    CocoImage image;
    std::string address;
    json_.object([&](std::string_view key) {
      if (key == "id") {
        file_.has_text_ids |= json_.peek() == '"';
        image.id = read_id();
      } else if (key == "file_name") {
        image.file_name = json_.text();
      } else if (key == "coco_url" && json_.peek() == '"') {
        address = json_.text();
      } else if (key == "width") {
        image.size.width = read_side();
      } else if (key == "height") {
        image.size.height = read_side();
      } else {
        json_.skip();
      }
    });
    if (image.file_name.empty()) image.file_name = file_name_in(address);
    if (image.id.empty()) json_.refuse("the image that ends here has no 'id'");
    if (image.file_name.empty()) json_.refuse("the image that ends here has no 'file_name'");
    std::ranges::replace(image.file_name, '\\', '/');
    const size_t slot = slot_of(image.id);
    if (image_in_slot_[slot] != kNoImage) {
      json_.refuse(fmt::format("two images have the id {}", image.id));
    }
    image_in_slot_[slot] = file_.images.size();
    file_.images.push_back(std::move(image));
  }

  void read_category() {
    std::optional<int64_t> id;
    CocoCategory category;
    json_.object([&](std::string_view key) {
      if (key == "id") {
        id = json_.integer();
      } else if (key == "name") {
        category.name = read_id();
      } else if (key == "supercategory" && json_.peek() == '"') {
        category.supercategory = json_.text();
      } else if (key == "keypoints") {
        json_.array([&] { category.keypoints.push_back(read_id()); });
      } else {
        json_.skip();
      }
    });
    if (!id) json_.refuse("the category that ends here has no 'id'");
    if (category.name.empty()) category.name = std::to_string(*id);
    if (file_.categories.try_emplace(*id, category).first->second.name != category.name) {
      json_.refuse(fmt::format("two categories have the id {}", *id));
    }
  }

  std::optional<Box> read_box() {
    numbers_.clear();
    json_.array([&] { numbers_.push_back(json_.real()); });
    if (numbers_.empty()) return std::nullopt;
    if (numbers_.size() != 4) json_.refuse("a 'bbox' must be [x, y, width, height]");
    const Point far{numbers_[0] + numbers_[2], numbers_[1] + numbers_[3]};
    for (const double side : {numbers_[0], numbers_[1], far.x, far.y}) {
      if (!is_finite_float(side)) return Box{};
    }
    // Boxes that were dragged upwards or leftwards have a negative size.
    return Box{std::min(numbers_[0], far.x), std::min(numbers_[1], far.y),
               std::max(numbers_[0], far.x), std::max(numbers_[1], far.y)};
  }

  CocoObject::Extent read_keypoints() {
    numbers_.clear();
    json_.array([&] { numbers_.push_back(json_.real()); });
    if (numbers_.size() % 3 != 0) {
      json_.refuse("'keypoints' must be x, y and visibility for each point");
    }
    const size_t first = file_.keypoints.size();
    for (auto point = numbers_.begin(); point != numbers_.end(); point += 3) {
      const bool is_labelled = std::all_of(point, point + 3, is_finite_float);
      for (int i = 0; i < 3; ++i) {
        file_.keypoints.push_back(is_labelled ? static_cast<float>(point[i]) : 0);
      }
    }
    return {first, numbers_.size()};
  }

  void read_annotation() {
    CocoObject object{.image = kNoImage, .segmentation = {file_.segmentations.size(), 0}};
    std::optional<int64_t> category;
    std::optional<Box> box;
    std::optional<double> area;
    json_.object([&](std::string_view key) {
      if (key == "image_id") {
        object.image = slot_of(read_id());
      } else if (key == "category_id") {
        category = json_.integer();
      } else if (key == "bbox") {
        box = read_box();
      } else if (key == "area") {
        if (const double given = json_.real(); is_finite_float(given)) area = given;
      } else if (key == "iscrowd" || key == "is_crowd") {
        object.is_crowd |= json_.number() != 0;
      } else if (key == "segmentation") {
        file_.segmentations.resize(object.segmentation.first);
        pack_segmentation(json_, file_.segmentations);
      } else if (key == "keypoints") {
        object.keypoints = read_keypoints();
      } else {
        json_.skip();
      }
    });
    object.segmentation.size = file_.segmentations.size() - object.segmentation.first;
    if (!box && object.segmentation.size > 0) {
      box = box_of_segmentation(file_.segmentation_of(object)).value_or(Box{});
    }
    object.mask_size = size_of_segmentation(file_.segmentation_of(object));
    has_boxes_ |= box.has_value();
    if (!box) box.emplace();
    if (object.image == kNoImage || !category) {
      json_.refuse(fmt::format(
          "the annotation that ends here has no '{}'; coco() reads instances and keypoints",
          object.image == kNoImage ? "image_id" : "category_id"));
    }
    if (!keeps_masks_) {
      file_.segmentations.clear();
      object.segmentation = {};
    }
    object.category = *category;
    object.box = {static_cast<float>(box->left), static_cast<float>(box->top),
                  static_cast<float>(box->right), static_cast<float>(box->bottom)};
    object.area =
        static_cast<float>(area.value_or((box->right - box->left) * (box->bottom - box->top)));
    file_.objects.push_back(object);
    if (file_.objects.size() % kObjectsBetweenChecks == 0) check_interrupt();
  }

  void link_objects() {
    for (CocoObject& object : file_.objects) {
      object.image = image_in_slot_[object.image];
      CocoCategory& category = file_.categories[object.category];
      if (category.name.empty()) category.name = std::to_string(object.category);
      category.has_objects = true;
    }
    file_.orphans = std::erase_if(
        file_.objects, [](const CocoObject& object) { return object.image == kNoImage; });
    sort_objects_by_image();
  }

  // By counting, which keeps each image's objects in order and can be interrupted.
  void sort_objects_by_image() {
    std::vector<size_t> starts(file_.images.size());
    for (const CocoObject& object : file_.objects) ++starts[object.image];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), size_t{0});
    std::vector<size_t> places(file_.objects.size());
    for (size_t i = 0; i < places.size(); ++i) places[i] = starts[file_.objects[i].image]++;
    for (size_t i = 0, moves = 0; i < places.size(); ++i) {
      while (places[i] != i) {
        if (++moves % kObjectsBetweenChecks == 0) check_interrupt();
        std::swap(file_.objects[i], file_.objects[places[i]]);
        std::swap(places[i], places[places[i]]);
      }
    }
  }

  JsonCursor json_;
  std::string name_;
  bool keeps_masks_;
  bool has_boxes_ = false;
  CocoFile file_;
  std::unordered_map<std::string, size_t> slots_;
  std::vector<size_t> image_in_slot_;
  std::vector<double> numbers_;
};

}  // namespace

CocoFile CocoFile::parse(std::string_view text, const std::string& name, bool keeps_masks) {
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return CocoParser(escaped_utf16(text), name, keeps_masks).parse();
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return CocoParser(text, name, keeps_masks).parse();
}

CocoFile::Categories CocoFile::find_categories(std::string_view part) {
  const size_t colon = part.find(':', part.rfind("\"categories\""));
  if (colon == std::string_view::npos) return {};
  try {
    return CocoParser(part.substr(colon + 1), "", false).parse_categories();
  } catch (const Error&) {
    return {};
  }
}

}  // namespace stoker
