#include "record/catalog/field_choice.h"

#include <algorithm>
#include <array>

#include "base/fail.h"
#include "base/lists.h"
#include "base/text.h"
#include "record/fields/field_reader.h"
#include "record/fields/packed_fields.h"
#include "record/format/example.h"
#include "storage/file_tree.h"
#include "storage/video_names.h"

namespace stoker {
namespace {

constexpr std::array<std::string_view, 9> kUsualImageKeys = {
    "image/encoded", "image",   "image_raw", "image/raw", "image_bytes",
    "img",           "img_raw", "encoded",   "image_data"};
constexpr std::array<std::string_view, 9> kUsualLabelKeys = {
    "image/class/label", "label",    "cls",      "class", "labels",
    "image/label",       "class_id", "label_id", "target"};

// One entry of features=, when it is a dict.
struct FeatureOptions {
  std::optional<std::string> key;
  std::optional<FieldKind> kind;
  std::optional<std::vector<int64_t>> shape;
  std::optional<DType> dtype;

  void declare(Parameters& parameters) {
    parameters.optional("key", key, "Its name in the records.");
    parameters.optional("kind", kind, "What the field holds.");
    parameters.optional("shape", shape, "With -1 for an extent that varies.", between(-1, 1 << 30));
    parameters.optional("dtype", dtype, "Numbers are cast to it, and bytes viewed as it.");
  }
};

// WebDataset writes alternatives as "jpg;png".
std::vector<std::string> split_tar_keys(const std::string& text) {
  std::vector<std::string> keys(1);
  for (const char c : lower_case(text)) {
    if (c == ';') keys.emplace_back();
    if (c != ';' && (c != '.' || !keys.back().empty())) keys.back() += c;
  }
  return keys;
}

class FieldChooser {
 public:
  FieldChooser(const FieldChoice& choice, bool is_tar, const Catalog& catalog,
               std::span<const Record> examples)
      : choice_(choice),
        is_tar_(is_tar),
        catalog_(catalog),
        examples_(examples),
        keys_(keys_of(examples)),
        packed_(packed_requests(catalog.packed_fields)) {}

  std::vector<FieldRequest> choose() {
    const std::vector<std::string> video = video_keys();
    const std::vector<std::string> image =
        keys_for("image", choice_.image,
                 choice_.video.is_null() ? usual_image_keys() : std::vector<std::string>());
    const std::vector<std::string> label = keys_for("label", choice_.label, usual_label_keys());
    if (!video.empty()) add("video", video).kind = FieldKind::bytes;
    if (!image.empty()) add("image", image).kind = FieldKind::image;
    if (!label.empty()) add("label", label);
    add_packed();
    if (const Dict* named = choice_.features.dict()) {
      for (const auto& [name, value] : *named) add_named(name, value);
    } else if (!choice_.features.is_null()) {
      for (const Value& key : items_of(choice_.features)) add_listed(key);
    } else if (image.empty() && packed_.empty()) {
      const size_t chosen = requests_.size();
      add_all_others();
      // As beside an image, the label alone is in the default batch.
      for (size_t i = chosen; !video.empty() && !label.empty() && i < requests_.size(); ++i) {
        requests_[i].selected = false;
      }
    }
    if (is_tar_ && find("key") == nullptr) {
      FieldRequest& key = add("key", {std::string(kTarKeyFeature)});
      key.kind = FieldKind::text;
      key.selected = false;
    }
    for (FieldRequest& request : requests_) {
      if (const auto kind = choice_.kinds.find(request.name)) request.kind = kind;
    }
    add_defaults();
    describe_labels();
    return std::move(requests_);
  }

 private:
  bool has(std::string_view key) const { return is_among(key, keys_); }

  FieldRequest* find(std::string_view name) {
    const auto found = std::ranges::find(requests_, name, &FieldRequest::name);
    return found == requests_.end() ? nullptr : &*found;
  }

  // Of the first example that has the key.
  FeatureValues example_of(std::string_view key) const {
    for (const Record& record : examples_) {
      if (const Feature* feature = record.find(key)) return values_of(*feature);
    }
    return {};
  }

  std::vector<std::string> usual_image_keys() const {
    const auto& extensions = image_extensions();
    if (is_tar_ &&
        std::ranges::any_of(extensions, [&](const auto& extension) { return has(extension); })) {
      return extensions;
    }
    std::vector<std::string> found;
    for (const std::string& key : keys_) {
      const FeatureValues values = example_of(key);
      const FieldRequest* known = known_as(key);
      const bool is_other =
          known != nullptr && (known->kind == FieldKind::mask || known->arrays.is_sequence);
      if (values.strings.size() == 1 && !values.is_sequence && !is_other &&
          FieldExample::of_bytes(key, values.strings.front()).content ==
              FieldExample::Content::image_file) {
        found.push_back(key);
      }
    }
    for (const std::string_view usual : kUsualImageKeys) {
      if (is_among(usual, found)) return {std::string(usual)};
    }
    // A first image that is damaged must not turn the field into bytes.
    if (found.empty() && has(kUsualImageKeys[0])) return {std::string(kUsualImageKeys[0])};
    return found.size() == 1 ? found : std::vector<std::string>();
  }

  // A manifest names the videos itself. Later samples of a tar may have any ending.
  std::vector<std::string> video_keys() const {
    if (choice_.video.is_null() || !packed_.empty()) return {};
    if (const std::string* key = choice_.video.text()) return split_keys(*key);
    std::vector<std::string> found;
    std::ranges::copy_if(keys_, std::back_inserter(found), [&](const std::string& key) {
      return is_named_video(key) && example_of(key).strings.size() == 1;
    });
    const auto has_several = [&](const Record& record) {
      return std::ranges::count_if(found, [&](const auto& key) { return record.find(key); }) > 1;
    };
    if (std::ranges::any_of(examples_, has_several)) {
      fail(ErrorKind::argument, "the records have several videos; choose one with field=, of {}.",
           join(found));
    }
    if (is_tar_ && !found.empty()) std::ranges::copy(video_extensions(), std::back_inserter(found));
    return found;
  }

  std::vector<std::string> usual_label_keys() const {
    for (const std::string_view key : kUsualLabelKeys) {
      const bool is_readable = is_tar_ ? key == "cls" || key == "class" || key == "label"
                                       : example_of(key).type != ValueType::bytes;
      if (has(key) && (is_readable || !choice_.classes.is_null())) return {std::string(key)};
    }
    return {};
  }

  std::vector<std::string> split_keys(const std::string& text) const {
    return is_tar_ ? split_tar_keys(text) : std::vector{text};
  }

  // What TFDS or a manifest says of the feature with this key.
  const FieldRequest* known_as(const std::string& key) const {
    for (const FieldRequest& feature : catalog_.described) {
      if (feature.name == key) return &feature;
    }
    for (const FieldRequest& field : packed_) {
      if (field.is_exact && is_among(key, field.keys)) return &field;
    }
    return nullptr;
  }

  // TFDS keeps a tensor with several open extents under two keys, which are one field.
  std::string field_name_of(const std::string& key) const {
    for (const FieldRequest& feature : catalog_.described) {
      if (feature.keys.front() == key || feature.arrays.shape_key == key) return feature.name;
    }
    return key;
  }

  std::vector<std::string> keys_for(std::string_view argument, const Value& given,
                                    std::vector<std::string> usual) const {
    if (given.text() != nullptr) return split_keys(*given.text());
    if (given == Value(false)) return {};
    if (!given.is_null()) {
      fail(ErrorKind::argument_type, "{} must be a key, None or False; got {}.", argument,
           given.to_string());
    }
    const auto is_usual = [&](const auto& field) {
      return field.name == argument && field.keys.empty();
    };
    const bool looks = choice_.features[argument].is_null() &&
                       (packed_.empty() || std::ranges::any_of(packed_, is_usual));
    return looks ? std::move(usual) : std::vector<std::string>();
  }

  FieldRequest& add(const std::string& name, const std::vector<std::string>& keys) {
    if (find(name) != nullptr) fail(ErrorKind::argument, "two fields are named '{}'.", name);
    const FieldRequest* known = known_as(keys.front());
    FieldRequest& request = requests_.emplace_back(known != nullptr ? *known : FieldRequest());
    request.name = name;
    request.selected = true;
    if (known == nullptr || known->arrays.shape_key.empty()) request.keys = keys;
    const bool holds_pixels = request.arrays.encoding == ArrayEncoding::image;
    if (name == "label" && !holds_pixels) request.kind = FieldKind::label;
    return request;
  }

  // In the order in which they were packed, unless the arguments say otherwise of them.
  void add_packed() {
    for (const FieldRequest& field : packed_) {
      const bool is_overruled = !choice_.features[field.name].is_null() ||
                                (field.name == "image" && !choice_.image.is_null()) ||
                                (field.name == "label" && !choice_.label.is_null());
      if (FieldRequest* added = find(field.name)) {
        std::rotate(added, added + 1, requests_.data() + requests_.size());
      } else if (!field.keys.empty() && !is_overruled) {
        requests_.push_back(field);
      }
    }
  }

  void add_all_others() {
    for (FieldRequest& request : requests_) request.selected = true;
    for (const std::string& stored_key : keys_) {
      const std::string key = field_name_of(stored_key);
      const bool is_taken = std::ranges::any_of(requests_, [&](const auto& other) {
        return other.name == key || std::ranges::any_of(other.keys, [&](const std::string& own) {
                 return own == key || (own.ends_with('*') && is_tar_ &&
                                       key.starts_with(own.substr(0, own.size() - 1)));
               });
      });
      if (is_taken || key == kTarKeyFeature) continue;
      FieldRequest& request = add(key, {key});
      request.may_be_missing = true;
      if (request.kind == FieldKind::label)
        request.kind.reset();  // or it would have been taken as the label
    }
  }

  void add_listed(const Value& key) {
    if (key.text() == nullptr) {
      fail(ErrorKind::argument_type, "features must be a list of keys, or a dict; got {}.",
           choice_.features.to_string());
    }
    if (*key.text() == "*") return add_all_others();
    FieldRequest* same = find(*key.text());
    if (same != nullptr && (same->keys.front() == *key.text() || !packed_.empty())) {
      same->selected = true;
    } else {
      add(*key.text(), split_keys(*key.text()));
    }
  }

  void add_named(const std::string& name, const Value& value) {
    const std::string owner = fmt::format("features['{}']", name);
    FeatureOptions options;
    assign_arguments(options, owner,
                     value.dict() != nullptr ? *value.dict() : Dict{{"key", value}});
    FieldRequest& request = add(name, split_keys(options.key.value_or(name)));
    if (name == "image") request.kind = FieldKind::image;
    if (options.kind) request.kind = options.kind;
    if (options.shape) check_shape(*(request.shape = options.shape), owner);
    if (options.dtype) request.dtype = options.dtype;
    if (options.shape || options.dtype) request.is_exact = false;
  }

  void add_defaults() {
    if (choice_.defaults.is_null()) return;
    if (choice_.defaults.dict() == nullptr) {
      fail(ErrorKind::argument_type, "defaults must be a dict from fields to values.");
    }
    for (const auto& entry : *choice_.defaults.dict()) {
      const auto found = std::ranges::find_if(requests_, [&](const auto& request) {
        return request.name == entry.first || request.keys.front() == entry.first;
      });
      (found != requests_.end() ? *found : add(entry.first, {entry.first})).fallback = entry.second;
    }
  }

  void describe_labels() {
    FieldRequest* label = find("label");
    if (label == nullptr) {
      if (choice_.label_offset == 0 && choice_.classes.is_null()) return;
      fail(ErrorKind::argument, "no label was found; choose label= from {}.",
           join(keys_, kMostKeysShown));
    }
    if (choice_.label_offset < 0) {
      fail(ErrorKind::argument,
           "label_offset is the first class's number, which is subtracted: for labels from 1 to "
           "1000, pass label_offset=1.");
    }
    if (label->is_exact && choice_.label_offset == 0 && choice_.classes.is_null()) return;
    label->label_offset = choice_.label_offset;
    if (label->classes.empty()) label->classes = catalog_.classes;
    if (const int64_t* count = choice_.classes.integer(); count != nullptr && *count > 0) {
      label->class_count = *count;
      if (std::ssize(label->classes) != *count) label->classes.clear();
    } else if (!choice_.classes.is_null() &&
               !Argument<std::vector<std::string>>::parse(choice_.classes, label->classes)) {
      fail(ErrorKind::argument_type, "classes must be a list of names, or their number; got {}.",
           choice_.classes.to_string());
    }
    if (!label->classes.empty()) label->class_count = std::ssize(label->classes);
  }

  const FieldChoice& choice_;
  bool is_tar_;
  const Catalog& catalog_;
  std::span<const Record> examples_;
  std::vector<std::string> keys_;
  std::vector<FieldRequest> packed_;
  std::vector<FieldRequest> requests_;
};

}  // namespace

void FieldChoice::declare(Parameters& parameters) {
  parameters.optional("image", image, "The key of the image file.");
  parameters.optional("label", label, "The key of the label.");
  parameters.optional("video", video, "The key of the video file, or True for the usual ones.");
  parameters.optional("features", features, "More features to read.");
  parameters.optional("defaults", defaults, "Values for records that lack a feature.");
  parameters.optional("classes", classes, "The classes' names, or their number.");
  parameters.optional("label_offset", label_offset, "The first class's number in the records.",
                      between(-1e9, 1e9));
  kinds.declare(parameters);
}

std::vector<std::string> FieldChoice::tar_features() const {
  List named = {image, label, video};
  if (const Dict* forms = features.dict()) {
    for (const auto& [name, form] : *forms) {
      const Value& key = form.dict() != nullptr ? form["key"] : form;
      named.push_back(key.is_null() ? Value(name) : key);
    }
  } else if (!features.is_null()) {
    std::ranges::copy(items_of(features), std::back_inserter(named));
  }
  for (const auto& entry : defaults.dict() != nullptr ? *defaults.dict() : Dict()) {
    named.emplace_back(entry.first);
  }
  std::vector<std::string> keys;
  for (const Value& each : named) {
    if (each.text() != nullptr)
      std::ranges::move(split_tar_keys(*each.text()), std::back_inserter(keys));
  }
  return keys;
}

std::vector<FieldRequest> choose_fields(const FieldChoice& choice, const ShardFormat& format,
                                        const Catalog& catalog, std::span<const Record> examples) {
  return FieldChooser(choice, format.is_tar(), catalog, examples).choose();
}

}  // namespace stoker
