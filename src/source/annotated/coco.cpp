// Images with the objects that a COCO annotation file lists for them.
#include "base/fail.h"
#include "source/annotated/coco_splits.h"
#include "source/annotated/object_source.h"
#include "source/annotated/segmentation.h"
#include "source/annotated/stored_names.h"
#include "stoker/warning.h"

namespace stoker {
namespace {

class Coco final : public ObjectSource {
 public:
  struct Arguments : ObjectOptions {
    std::string json;
    std::string root;

    void declare(Parameters& parameters) {
      parameters.required("json", json, "The annotation file.");
      parameters.required("root", root, "The folder that its file names start from.");
      categories.declare(parameters);
      parameters.optional("as_listed", categories.as_listed,
                          "Ignores other splits, and corrects nothing.");
      parameters.optional("masks", masks, "True puts them in the batch; False forgets them.");
      parameters.optional("keep_crowds", keep_crowds, "False leaves out objects with iscrowd.");
      parameters.optional("keep_empty", keep_empty, "False leaves out images with no object.");
      decode.declare(parameters);
      storage.declare(parameters);
    }
  };

  explicit Coco(const Arguments& arguments) : ObjectSource(arguments.root, arguments.storage) {
    read_file(arguments);
    StoredNames stored(*storage_, root_);
    for (CocoImage& image : file_.images) image.file_name = stored.find(image.file_name);
    finish_opening(arguments.json, arguments);
    check_root(arguments.json);
  }

 private:
  void read_file(const Arguments& arguments) {
    const std::string& path = arguments.json;
    const StoragePointer storage = open_storage(path, arguments.storage);
    const Tensor text = storage->read(path, nullptr);
    file_ = CocoFile::parse(text.text(), path, arguments.masks != false);
    if (file_.orphans > 0) {
      warn(fmt::format("{}: left out {} annotation(s) whose image_id is not among the images.",
                       path, file_.orphans));
    }
    const CategoryChoice& choice = arguments.categories;
    std::optional<CocoLabels> trained;
    if (!choice.classes && !choice.as_listed) {
      trained = labels_of_training_file(*storage, path, file_, choice);
    }
    labels_ = trained ? std::move(*trained) : CocoLabels::choose(file_.categories, choice);
  }

  // A wrong root is an error now. A few missing files become bad samples later.
  void check_root(const std::string& json) const {
    constexpr int64_t kTries = 16;
    std::vector<std::string> paths;
    for (int64_t i = 0; i < size(); i += size() / kTries + 1)
      paths.push_back(path_of(*samples_[i].image));
    for (const std::optional<FileEntry>& found : storage_->look_up(paths)) {
      if (found) return;
    }
    fail(ErrorKind::not_found,
         "{}: its images, such as {}, are not there. root must be the folder that the file names "
         "start from.",
         json, paths.front());
  }

  void fill_more(Sample& sample, const Entry& entry, Size size,
                 const ReadContext& context) const override {
    if (!masks_ || !context.wanted[*masks_]) return;
    const Tensor& masks = sample.fields[*masks_].tensor = empty_masks(entry, size, context.buffers);
    for (int64_t i = 0; i < masks.shape[0]; ++i) {
      draw_segmentation(file_.segmentation_of(entry.objects[i]), size, masks.row(i).as<uint8_t>());
    }
  }
};

STOKER_SOURCE("coco", Coco);

}  // namespace
}  // namespace stoker
