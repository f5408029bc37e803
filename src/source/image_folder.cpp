// A folder with a sub-folder for each class, or a flat folder with no labels.
#include <algorithm>
#include <map>
#include <set>

#include "base/fail.h"
#include "base/text.h"
#include "source/source.h"
#include "stoker/warning.h"
#include "storage/file_tree.h"

namespace stoker {
namespace {

class ImageFolder final : public Source {
 public:
  struct Arguments {
    std::string path;
    std::optional<std::vector<std::string>> classes;
    bool labels = true;
    std::optional<std::vector<std::string>> extensions;
    StorageOptions storage;
    DecodeOptions decode;

    void declare(Parameters& parameters) {
      parameters.required("path", path, "The folder.");
      parameters.optional("classes", classes, "The class folders to read, in the labels' order.");
      parameters.optional("labels", labels, "False reads every image, with no label.");
      parameters.optional("extensions", extensions, "The file name endings that count as images.");
      storage.declare(parameters);
      decode.declare(parameters);
    }
  };

  explicit ImageFolder(const Arguments& arguments) : files_(arguments.path, arguments.storage) {
    arguments.decode.check("image_folder");
    const std::vector<std::string> extensions = arguments.extensions.value_or(image_extensions());
    std::vector<ListedFolder> folders = files_.list({has_extension(extensions)});
    const bool is_nested = std::any_of(folders.begin() + 1, folders.end(),
                                       [](const auto& folder) { return folder.files.size() > 0; });
    if (!is_nested && folders.front().files.size() == 0) {
      fail(ErrorKind::not_found, "{}: no images here or below; looked for names ending in {}.",
           files_.root(), join(extensions));
    }
    schema_.fields.push_back(FieldSpec::of_files("image", FieldKind::image, arguments.decode));
    if (arguments.classes) classes_ = *arguments.classes;
    if (arguments.labels && is_nested) {
      add_labelled(std::move(folders), arguments.classes.has_value());
      schema_.fields.push_back(FieldSpec::of_labels("label", classes_));
    } else {
      for (ListedFolder& folder : folders) files_.add(std::move(folder));
      schema_.fields[kImage].classes = classes_;  // so that predictions can still be named
    }
  }

  int64_t size() const override { return files_.size(); }
  const Schema& schema() const override { return schema_; }
  Access access() const override { return files_.is_remote() ? Access::remote : Access::local; }
  bool calls_host() const override { return files_.is_remote(); }
  std::string name(int64_t index) const override { return files_.path(index); }
  std::string command_line_name() const override { return files_.root(); }
  std::string cache_name() const override { return files_.absolute_root(); }
  uint64_t fingerprint() const override { return files_.fingerprint(); }

  void read(Sample& sample, const ReadContext& context) const override {
    if (context.wanted[kImage]) {
      sample.fields[kImage].encoded.push_back({files_.read(sample.index, context.buffers)});
    }
    if (!folder_labels_.empty()) sample.fields[kLabel].set_integer(label(sample.index));
  }

  std::optional<Tensor> column(size_t field) const override {
    if (field != kLabel) return std::nullopt;
    Tensor labels = Tensor::allocate(DType::int64, {size()});
    for (int64_t i = 0; i < size(); ++i) labels.as<int64_t>()[i] = label(i);
    return labels;
  }

 private:
  static constexpr size_t kImage = 0;
  static constexpr size_t kLabel = 1;

  int64_t label(int64_t index) const { return folder_labels_[files_.folder_of(index)]; }

  void add_labelled(std::vector<ListedFolder> folders, bool classes_are_given) {
    if (const size_t loose = folders.front().files.size(); loose > 0) {
      warn(
          fmt::format("{}: left out {} image(s) that lie in no class folder, such as {}. Pass "
                      "labels=False to read every image with no label.",
                      files_.root(), loose, folders.front().files[0]));
    }
    folders.erase(folders.begin());
    std::map<std::string, std::vector<ListedFolder>> by_class;
    for (ListedFolder& folder : folders) {
      std::vector<ListedFolder>& members = by_class[std::string(folder.top())];
      if (folder.files.size() > 0) members.push_back(std::move(folder));
    }
    if (classes_are_given) {
      check_given_classes(by_class);
    } else {
      for (const auto& entry : by_class) classes_.push_back(entry.first);
    }
    for (size_t label = 0; label < classes_.size(); ++label) {
      for (ListedFolder& folder : by_class[classes_[label]]) {
        folder_labels_.push_back(static_cast<int64_t>(label));
        files_.add(std::move(folder));
      }
    }
  }

  void check_given_classes(const std::map<std::string, std::vector<ListedFolder>>& found) const {
    std::set<std::string> given;
    for (const std::string& name : classes_) {
      if (!given.insert(name).second) {
        fail(ErrorKind::argument, "image_folder: classes names '{}' twice.", name);
      }
    }
    std::vector<std::string> left_out;
    bool any_is_given = false;
    for (const auto& [name, folders] : found) {
      if (folders.empty()) continue;
      any_is_given |= given.contains(name);
      if (!given.contains(name)) left_out.push_back(name);
    }
    if (!any_is_given) {
      fail(ErrorKind::argument, "{}: none of the classes ({}) has images here; the folders are {}.",
           files_.root(), join(classes_), join(left_out));
    }
    if (left_out.empty()) return;
    warn(fmt::format("{}: left out {} folder(s) that are not among the classes: {}.", files_.root(),
                     left_out.size(), join(left_out)));
  }

  FileTree files_;
  std::vector<int64_t> folder_labels_;
  std::vector<std::string> classes_;
  Schema schema_;
};

STOKER_SOURCE("image_folder", ImageFolder);

}  // namespace
}  // namespace stoker
