#include "storage/file_tree.h"

#include <algorithm>

#include "base/fail.h"
#include "base/hash.h"
#include "base/lists.h"
#include "base/text.h"

namespace stoker {

const std::vector<std::string>& image_extensions() {
  static const std::vector<std::string> extensions = {
      "jpg", "jpeg", "jpe", "jfif", "png", "webp", "tif", "tiff", "bmp", "gif", "ppm", "pgm", "pbm",
      "pnm", "jif", "jfi", "pjp", "pjpeg", "mpo", "jps", "apng", "dib", "btf",
      // Pillow and its plug-ins decode these.
      "heic", "heif", "hif", "heics", "heifs", "avif", "avifs", "jxl", "jp2", "j2k", "j2c", "jpc",
      "jpf", "jpx", "jls", "qoi", "tga", "pcx", "dcx", "dds", "pfm", "psd", "ico", "icns", "sgi",
      "ras", "xbm", "xpm", "blp", "msp", "fits",
      // These are listed so that they are reported, and not skipped.
      "jxr", "pam", "exr", "svg", "dcm", "dng", "cr2", "cr3", "nef", "arw", "orf", "rw2", "raf"};
  return extensions;
}

const std::vector<std::string>& video_extensions() {
  static const std::vector<std::string> extensions = {
      "mp4", "m4v", "mov", "qt", "3gp", "3g2", "f4v", "mkv", "webm", "avi", "divx",
      // These are listed so that they are reported, and not skipped.
      "mpg", "mpeg", "ts", "mts", "m2ts", "vob", "flv", "wmv", "asf", "ogv", "mxf", "y4m", "h264",
      "hevc"};
  return extensions;
}

std::function<bool(std::string_view)> has_extension(const std::vector<std::string>& extensions) {
  auto endings = mapped(extensions, [](const std::string& extension) {
    return (extension.starts_with('.') ? "" : ".") + lower_case(extension);
  });
  return [endings](std::string_view name) {
    return std::ranges::any_of(endings, [&](const std::string& ending) {
      return name.size() >= ending.size() &&
             lower_case(name.substr(name.size() - ending.size())) == ending;
    });
  };
}

FileTree::FileTree(const std::string& root, const StorageOptions& options)
    : storage_(open_storage(root, options)), shown_root_(root) {
  if (root.empty()) fail(ErrorKind::argument, "the folder's path is empty; use '.' for this one.");
  while (shown_root_.size() > 1 && shown_root_.back() == '/') shown_root_.pop_back();
  absolute_root_ = storage_->absolute(shown_root_);
  shown_root_ = storage_->real_folder(shown_root_);
}

std::vector<ListedFolder> FileTree::list(const ListingRules& rules) const {
  return storage_->list(shown_root_, rules);
}

void FileTree::add(ListedFolder folder) {
  if (folder.files.size() == 0) return;
  fingerprint_ = hash_text(folder.path, fingerprint_);
  for (size_t i = 0; i < folder.files.size(); ++i) {
    fingerprint_ = hash_text(folder.files[i], fingerprint_);
  }
  ends_.push_back(size() + static_cast<int64_t>(folder.files.size()));
  folders_.push_back(std::move(folder));
}

size_t FileTree::folder_of(int64_t index) const {
  return static_cast<size_t>(std::ranges::upper_bound(ends_, index) - ends_.begin());
}

std::string FileTree::relative_path(int64_t index) const {
  const size_t number = folder_of(index);
  const ListedFolder& folder = folders_[number];
  const int64_t first = number == 0 ? 0 : ends_[number - 1];
  return (folder.path.empty() ? "" : folder.path + "/").append(folder.files[index - first]);
}

std::string FileTree::path(int64_t index) const {
  return printable_address(shown_root_) + "/" + relative_path(index);
}

std::optional<uint64_t> FileTree::version(int64_t index) const {
  return storage_->version_of(shown_root_ + "/" + relative_path(index));
}

FileRange FileTree::range(int64_t index) const {
  return FileRange::of_whole(storage_, shown_root_ + "/" + relative_path(index));
}

Tensor FileTree::read(int64_t index, BufferPool& buffers) const {
  return storage_->read(shown_root_ + "/" + relative_path(index), &buffers);
}

}  // namespace stoker
