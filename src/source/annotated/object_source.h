// What the sources of images with boxes share. Each reads its own format into a CocoFile when it is
// opened. This class then chooses the objects, declares the fields and fills them.
#pragma once

#include <chrono>
#include <unordered_map>

#include "source/annotated/coco_frames.h"
#include "source/annotated/coco_labels.h"
#include "source/source.h"
#include "stoker/error.h"
#include "storage/storage.h"

namespace stoker {

struct ObjectOptions {
  CategoryChoice categories;
  std::optional<bool> masks;
  bool keep_crowds = true;
  bool keep_difficult = true;
  bool keep_empty = true;
  DecodeOptions decode;
  StorageOptions storage;
};

class ObjectSource : public SimpleSource {
 public:
  int64_t size() const override { return std::ssize(samples_); }
  bool calls_host() const override { return storage_->is_remote(); }
  std::string cache_name() const override { return storage_->absolute(root_); }
  uint64_t fingerprint() const override { return fingerprint_; }
  uint64_t annotation_fingerprint() const override;
  std::optional<uint64_t> sample_version(int64_t index) const override;
  std::string name(int64_t index) const override;
  const ObjectCounts* object_counts() const override { return &counts_; }
  void read(Sample& sample, const ReadContext& context) const override;
  std::optional<Tensor> column(size_t field) const override;

 protected:
  // The fields that are always there; masks, keypoints and a format's own follow.
  enum : size_t { kImage, kBoxes, kLabels, kIsCrowd, kArea, kImageId, kOriginalSize, kAspectRatio };

  struct Entry {
    const CocoImage* image;
    std::span<const CocoObject> objects;
  };

  // The images' names start from `root`.
  ObjectSource(const std::string& root, const StorageOptions& storage);

  // Called once file_ and labels_ are complete. `name` starts errors and warnings.
  void finish_opening(const std::string& name, const ObjectOptions& options);

  size_t add_per_object(const char* name, FieldKind kind, bool selected);
  std::string path_of(const CocoImage& image) const;

  // Fills the masks and a format's own fields, for objects that were drawn in a frame of `size`.
  virtual void fill_more(Sample& sample, const Entry& entry, Size size,
                         const ReadContext& context) const = 0;

  // Zeros of shape (objects, height, width).
  static Tensor empty_masks(const Entry& entry, Size size, BufferPool& buffers);

  StoragePointer storage_;
  std::string root_;
  CocoFile file_;
  CocoLabels labels_;
  std::unordered_map<size_t, Error> damage_;  // by image: why its objects could not be read
  std::vector<Entry> samples_;
  std::optional<size_t> masks_;

 private:
  void drop_objects(const std::string& name, const ObjectOptions& options);
  void list_samples(bool keeps_empty);
  void add_fields(const std::string& name, const ObjectOptions& options);
  size_t number_of(const CocoImage& image) const { return &image - file_.images.data(); }
  bool needs_image(const Entry& entry, const std::vector<bool>& wanted) const;
  void annotate(Sample& sample, const ReadContext& context) const;
  Tensor labels_of(const Entry& entry) const;
  Tensor keypoints_of(const Entry& entry, Point scale) const;

  CocoFrames frames_;
  ObjectCounts counts_;
  uint64_t fingerprint_ = 0;
  int64_t opened_at_ = std::chrono::system_clock::now().time_since_epoch().count();
  std::optional<size_t> keypoints_;
  int64_t points_ = 0;  // keypoints an object
};

}  // namespace stoker
