// Files in a folder with a sub-folder for each class, or in a flat folder with no labels.
#pragma once

#include "source/captions.h"
#include "source/class_folders.h"
#include "source/source.h"

namespace stoker {

struct FolderArguments {
  std::string path;
  ClassChoice choice;
  bool labels = true;
  std::optional<std::vector<std::string>> extensions;
  CaptionChoice captions;
  StorageOptions storage;

  void declare(Parameters& parameters);
};

// Its fields are the file, any label and any caption. A derived class gives the file its value.
class FolderSource : public SimpleSource {
 public:
  // `content` is images or video files.
  FolderSource(const FolderArguments& arguments, FolderOf content, FieldSpec file);

  int64_t size() const override { return files_.size(); }
  bool calls_host() const override { return files_.is_remote(); }
  std::string name(int64_t index) const override { return files_.path(index); }
  std::string command_line_name() const override { return files_.root(); }
  std::string cache_name() const override { return files_.absolute_root(); }
  uint64_t fingerprint() const override { return files_.fingerprint(); }
  std::optional<uint64_t> sample_version(int64_t index) const override;
  void read(Sample& sample, const ReadContext& context) const override;
  std::optional<Tensor> column(size_t field) const override;

 protected:
  static constexpr size_t kFile = 0;

  FileTree files_;

 private:
  static constexpr size_t kLabel = 1;

  std::vector<ListedFolder> list(const FolderArguments& arguments, FolderOf content);
  void add_labelled(std::vector<ListedFolder> listing, FolderOf content, const ClassChoice& choice);
  int64_t label(int64_t index) const { return folder_labels_[files_.folder_of(index)]; }

  std::optional<Captions> captions_;
  std::vector<int64_t> folder_labels_;
};

}  // namespace stoker
