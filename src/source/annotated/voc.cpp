// Images with a Pascal VOC XML file each, and perhaps masks. Python has found the folders.
#include <numeric>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "source/annotated/object_source.h"
#include "source/annotated/voc_masks.h"
#include "stoker/warning.h"
#include "storage/file_tree.h"

namespace stoker {
namespace {

// In the order of the values 1 to 20 in the challenge's masks.
constexpr auto kPascalClasses = std::to_array<std::string_view>(
    {"aeroplane", "bicycle",     "bird",  "boat",        "bottle", "bus",      "car",
     "cat",       "chair",       "cow",   "diningtable", "dog",    "horse",    "motorbike",
     "person",    "pottedplant", "sheep", "sofa",        "train",  "tvmonitor"});

class Voc final : public ObjectSource {
 public:
  struct Arguments : ObjectOptions {
    std::string root;
    std::string images;
    std::optional<std::string> annotations;
    std::vector<std::string> other_annotations;
    std::optional<std::string> class_masks;
    std::optional<std::string> object_masks;
    std::optional<std::vector<std::string>> ids;
    std::vector<std::string> names;
    std::vector<std::vector<int>> colors;
    std::optional<std::string> encoding;
    bool one_based = false;

    void declare(Parameters& parameters) {
      categories.source = "voc";
      parameters.required("root", root, "The folder that the others start from.");
      parameters.required("images", images, "The folder of images.");
      parameters.optional("annotations", annotations, "The folder of XML files.");
      parameters.optional("other_annotations", other_annotations,
                          "Those of the other splits, whose classes count too.");
      parameters.optional("class_masks", class_masks, "The folder of masks of classes.");
      parameters.optional("object_masks", object_masks, "The folder of masks of objects.");
      parameters.optional("ids", ids, "The images of the split; by default all.");
      parameters.optional("names", names, "Of the classes 1, 2, ...");
      parameters.optional("colors", colors, "Of the classes 0, 1, ...", between(0, 255));
      parameters.optional("encoding", encoding, "Of the XML files.");
      parameters.optional("one_based", one_based, "Subtracts 1 from xmin and ymin.");
      categories.declare(parameters);
      parameters.optional("masks", masks, "True puts them in the batch; False forgets them.");
      parameters.optional("keep_difficult", keep_difficult, "False leaves out difficult objects.");
      parameters.optional("keep_empty", keep_empty, "False leaves out images with no object.");
      decode.declare(parameters);
      storage.declare(parameters);
    }
  };

  explicit Voc(const Arguments& arguments) : ObjectSource(arguments.root, arguments.storage) {
    open_masks(arguments);
    read_annotations(arguments);
    labels_ = CocoLabels::choose(file_.categories, arguments.categories);
    ObjectOptions options = arguments;
    options.masks.reset();
    finish_opening(printable_address(root_), options);
    add_own_fields(arguments);
  }

 private:
  struct XmlFolder {
    std::vector<std::string> names;
    std::vector<ReadLabelFile> files;
  };

  void open_masks(const Arguments& arguments) {
    if (arguments.masks == false) return;
    const int64_t limit = arguments.decode.max_pixels;
    if (const auto& folder = arguments.class_masks) {
      class_masks_.emplace(*storage_, join_path(root_, *folder), arguments.colors, limit);
    }
    if (const auto& folder = arguments.object_masks; folder && arguments.annotations) {
      object_masks_.emplace(*storage_, join_path(root_, *folder), std::vector<std::vector<int>>(),
                            limit);
    }
    if (arguments.masks == true && !class_masks_ && !object_masks_) {
      fail(ErrorKind::argument,
           "{}: masks=True, but there is no folder SegmentationClass or SegmentationObject.",
           root_);
    }
  }

  XmlFolder read_folder(const std::string& name, const Arguments& arguments) const {
    const std::string folder = join_path(root_, name);
    XmlFolder xml{files_below(*storage_, folder, has_extension({"xml"}))};
    xml.files = read_label_files(
        *storage_, mapped(xml.names, [&](const auto& each) { return join_path(folder, each); }),
        [&](std::string_view text) { return parse_voc_labels(text, arguments.encoding); });
    return xml;
  }

  // Every split's files are read, so that all splits number the classes alike.
  void read_annotations(const Arguments& arguments) {
    XmlFolder xml =
        arguments.annotations ? read_folder(*arguments.annotations, arguments) : XmlFolder();
    std::set<std::string> seen;
    bool is_pascal = arguments.class_masks.has_value();
    const auto note_classes = [&](const XmlFolder& folder) {
      for (const ReadLabelFile& each : folder.files) {
        const auto* file = std::get_if<LabelFile>(&each);
        if (file != nullptr) seen.insert(file->names.begin(), file->names.end());
        is_pascal |= file != nullptr && file->names_pascal_voc;
      }
    };
    note_classes(xml);
    for (const std::string& other : arguments.other_annotations) {
      note_classes(read_folder(other, arguments));
    }
    name_classes(arguments.names, seen, is_pascal && arguments.annotations);
    list_images(xml, arguments);
  }

  void name_classes(std::vector<std::string> names, const std::set<std::string>& seen,
                    bool may_be_pascal) {
    const auto is_pascal = [](const std::string& name) { return is_among(name, kPascalClasses); };
    if (names.empty() && may_be_pascal && std::ranges::all_of(seen, is_pascal)) {
      names.assign(kPascalClasses.begin(), kPascalClasses.end());
    }
    knows_mask_values_ = !names.empty();
    const auto add = [&](const std::string& name) {
      const int64_t id = std::ssize(file_.categories) + 1;
      ids_by_name_.add(name, id);
      file_.categories[id] = {.name = name, .has_objects = true};
    };
    for (const std::string& name : names) add(name);
    for (const std::string& name : seen) {
      if (!ids_by_name_.find(name)) add(name);
    }
  }

  void list_images(XmlFolder& xml, const Arguments& arguments) {
    const std::string folder = join_path(root_, arguments.images);
    const std::vector<std::string> listed =
        files_below(*storage_, folder, has_extension(image_extensions()));
    const auto images = by_stem(listed);
    std::unordered_map<std::string, size_t> xml_by_stem;
    for (size_t i = 0; i < xml.names.size(); ++i) xml_by_stem.emplace(stem_key(xml.names[i]), i);

    std::set<std::string_view> used;
    for (std::string& stem :
         stems_of_split(arguments.annotations ? xml.names : listed, arguments)) {
      // A list may give a file's name or path for its id.
      if (!images.contains(stem) && !xml_by_stem.contains(stem)) stem = stem_key(name_part(stem));
      LabelFile labels = labels_of_stem(stem, xml, xml_by_stem, arguments);
      auto image = images.find(stem);
      if (image == images.end()) image = images.find(to_nfc(stem_key(stem)));  // photo.jpg.xml
      // A copied XML file may still name an image that has its own.
      const std::string named = stem_key(labels.image_name);
      if (image == images.end() && !xml_by_stem.contains(named)) image = images.find(named);
      if (image != images.end()) used.insert(image->second);
      const std::string name = image != images.end() ? image->second : stem + ".jpg";
      add_labelled_image(join_path(arguments.images, name), labels, file_);
      stems_.push_back(stem);
    }
    if (used.empty()) {
      fail(ErrorKind::not_found, "{}: none of the split's {} image(s) is there{}.", folder,
           stems_.size(), stems_.empty() ? "" : ", such as " + stems_.front());
    }
    if (arguments.ids || arguments.masks == true || used.size() == listed.size()) return;
    const auto unused =
        std::ranges::find_if(listed, [&](const auto& each) { return !used.contains(each); });
    warn(fmt::format("{}: left out {} image(s) with no XML file, such as {}.", folder,
                     listed.size() - used.size(), *unused));
  }

  std::vector<std::string> stems_of_split(const std::vector<std::string>& files,
                                          const Arguments& arguments) const {
    std::vector<std::string> stems =
        arguments.ids ? mapped(*arguments.ids, to_nfc) : mapped(files, stem_key);
    if (arguments.masks == true && !arguments.ids) {
      const VocMaskFolder& masks = class_masks_ ? *class_masks_ : *object_masks_;
      std::erase_if(stems, [&](const std::string& stem) { return !masks.has(stem); });
    }
    return stems;
  }

  // The objects of the next image, with the data set's class numbers; or none, if it is damaged.
  LabelFile labels_of_stem(const std::string& stem, const XmlFolder& xml,
                           const std::unordered_map<std::string, size_t>& xml_by_stem,
                           const Arguments& arguments) {
    object_counts_.push_back(0);
    if (!arguments.annotations) return {};
    const auto found = xml_by_stem.find(stem);
    if (found == xml_by_stem.end()) {
      const std::string path = join_path(join_path(root_, *arguments.annotations), stem + ".xml");
      damage_.emplace(file_.images.size(),
                      Error(ErrorKind::not_found,
                            fmt::format("{}: the split lists this file, but it is not there.",
                                        printable_address(path))));
      return {};
    }
    if (const auto* error = std::get_if<Error>(&xml.files[found->second])) {
      damage_.emplace(file_.images.size(), *error);
      return {};
    }
    LabelFile labels = std::get<LabelFile>(xml.files[found->second]);
    object_counts_.back() = static_cast<int>(labels.objects.size());
    for (CocoObject& object : labels.objects) {
      object.category = ids_by_name_.find(labels.names[object.category]).value_or(0);
      auto& [left, top, right, bottom] = object.box;
      left -= arguments.one_based ? 1 : 0;
      top -= arguments.one_based ? 1 : 0;
      object.area = (right - left) * (bottom - top);
    }
    return labels;
  }

  void add_own_fields(const Arguments& arguments) {
    const bool selects_masks = arguments.masks == true || !arguments.annotations;
    schema_.fields[kBoxes].selected = arguments.annotations.has_value();
    schema_.fields[kLabels].selected = arguments.annotations.has_value();
    difficult_ = add_per_object("difficult", FieldKind::array, false);
    truncated_ = add_per_object("truncated", FieldKind::array, false);
    if (object_masks_) masks_ = add_per_object("masks", FieldKind::mask, selects_masks);
    if (!class_masks_) return;
    class_mask_ = schema_.add({.name = "mask",
                               .kind = FieldKind::mask,
                               .classes = knows_mask_values_ ? labels_.classes : ClassNames(),
                               .padding = kVocVoid,
                               .selected = selects_masks,
                               .per_object = false,
                               .ignore = kVocVoid},
                              "voc");
    if (!arguments.categories.classes || !knows_mask_values_) return;
    label_of_value_.assign(256, 0);
    label_of_value_[kVocVoid] = kVocVoid;
    for (const auto& [id, label] : labels_.of_category) {
      if (id < kVocVoid) label_of_value_[id] = static_cast<uint8_t>(std::min<int64_t>(label, 255));
    }
  }

  void fill_more(Sample& sample, const Entry& entry, Size size,
                 const ReadContext& context) const override {
    const int64_t count = std::ssize(entry.objects);
    sample.fields[difficult_].tensor =
        int64_column(count, [&](int64_t i) { return entry.objects[i].is_difficult; });
    sample.fields[truncated_].tensor =
        int64_column(count, [&](int64_t i) { return entry.objects[i].is_truncated; });
    const auto image = static_cast<size_t>(entry.image - file_.images.data());
    if (class_masks_ && context.wanted[class_mask_]) {
      const Tensor mask = class_masks_->read(stems_[image], size, context.buffers);
      if (!label_of_value_.empty()) {
        for (uint8_t& value : std::span(mask.as<uint8_t>(), mask.size_in_bytes())) {
          value = label_of_value_[value];
        }
      }
      sample.fields[class_mask_].tensor = mask;
    }
    if (object_masks_ && masks_ && context.wanted[*masks_]) {
      sample.fields[*masks_].tensor = masks_of(*object_masks_, entry, image, size, context.buffers);
    }
  }

  // The value 1 marks the first object of the XML file, and so on.
  Tensor masks_of(const VocMaskFolder& folder, const Entry& entry, size_t image, Size frame,
                  BufferPool& buffers) const {
    const Tensor numbers = folder.read(stems_[image], frame, buffers);
    uint8_t highest = 0;
    for (const uint8_t value : numbers.bytes()) {
      highest = std::max<uint8_t>(highest, value == kVocVoid ? 0 : value);
    }
    if (highest > object_counts_[image]) {
      fail(ErrorKind::decode, "its mask {} marks object {}, but its XML file lists {}.",
           folder.path_of(stems_[image]), highest, object_counts_[image]);
    }
    const Size size{static_cast<int>(numbers.shape[1]), static_cast<int>(numbers.shape[0])};
    Tensor masks = empty_masks(entry, size, buffers);
    for (int64_t i = 0; i < masks.shape[0]; ++i) {
      const int number = entry.objects[i].number + 1;
      if (number > highest) continue;
      std::ranges::transform(numbers.bytes(), masks.row(i).as<uint8_t>(),
                             [number](uint8_t value) { return value == number; });
    }
    return masks;
  }

  std::optional<VocMaskFolder> class_masks_;
  std::optional<VocMaskFolder> object_masks_;
  ClassIndex ids_by_name_;
  std::vector<std::string> stems_;       // by image
  std::vector<int> object_counts_;       // by image, before any is dropped
  std::vector<uint8_t> label_of_value_;  // for a class mask; empty if its values are the labels
  bool knows_mask_values_ = false;       // names from the XML files alone are in no known order
  size_t difficult_ = 0;
  size_t truncated_ = 0;
  size_t class_mask_ = 0;
};

STOKER_SOURCE("voc", Voc);

}  // namespace
}  // namespace stoker
