#include "source/annotated/label_folders.h"

#include <algorithm>

#include "base/fail.h"
#include "base/system/parallel.h"
#include "base/system/system.h"
#include "base/system/thread_context.h"
#include "base/text.h"

namespace stoker {
namespace {

// The threads mostly wait, for a server or for a disk that has not been read lately.
constexpr int kThreadsForRemoteLabels = 32;
constexpr int kLeastThreadsForLabels = 8;
constexpr int64_t kLocalLabelsInPart = 64;

}  // namespace

std::string stem_key(std::string_view path) {
  const size_t dot = name_part(path).rfind('.');
  const std::string_view stem =
      dot == std::string_view::npos ? path : path.substr(0, folder_part(path).size() + dot);
  const bool is_ascii = std::ranges::all_of(stem, [](uint8_t byte) { return byte < 0x80; });
  return is_ascii ? std::string(stem) : to_nfc(stem);
}

std::vector<std::string> files_below(const Storage& storage, const std::string& folder,
                                     const std::function<bool(std::string_view)>& wants_file) {
  std::string root = folder;
  while (root.size() > 1 && root.ends_with('/')) root.pop_back();
  std::vector<std::string> paths;
  for (const ListedFolder& listed : storage.list(root, {wants_file})) {
    for (size_t i = 0; i < listed.files.size(); ++i) {
      paths.push_back(join_path(listed.path, listed.files[i]));
    }
  }
  return paths;
}

std::unordered_map<std::string, std::string> by_stem(const std::vector<std::string>& paths) {
  std::unordered_map<std::string, std::string> found;
  found.reserve(paths.size());
  for (const std::string& path : paths) found.try_emplace(stem_key(path), path);
  return found;
}

std::vector<ReadLabelFile> read_label_files(
    const Storage& storage, std::span<const std::string> paths,
    const std::function<LabelFile(std::string_view)>& parse) {
  std::vector<ReadLabelFile> files(paths.size());
  const auto read = [&](const std::string& path) -> ReadLabelFile {
    try {
      if (path.empty()) return LabelFile();
      const Tensor content = storage.read(path, nullptr);
      return naming_errors(path, [&] { return parse(content.text()); });
    } catch (const Error& error) {
      constexpr std::array kOfOneFile = {ErrorKind::decode, ErrorKind::read, ErrorKind::not_found};
      if (!is_among(error.kind(), kOfOneFile)) throw;
      return error;
    }
  };
  const int64_t count = std::ssize(paths);
  const int64_t in_part = storage.is_remote() ? 1 : kLocalLabelsInPart;
  parallel_for((count + in_part - 1) / in_part,
               storage.is_remote() ? kThreadsForRemoteLabels
                                   : std::max(kLeastThreadsForLabels, default_thread_count()),
               [&](int64_t part) {
                 for (int64_t i = part * in_part; i < std::min(count, (part + 1) * in_part); ++i) {
                   files[i] = read(paths[i]);
                 }
               },
               [&](int64_t parts) {
                 report_progress("Reading label files", std::min(count, parts * in_part), count);
               });
  return files;
}

void add_labelled_image(std::string name, const LabelFile& labels, CocoFile& file) {
  for (CocoObject object : labels.objects) {
    object.image = file.images.size();
    object.segmentation.first += file.segmentations.size();
    object.keypoints.first += file.keypoints.size();
    file.objects.push_back(object);
  }
  file.segmentations += labels.polygons;
  file.keypoints.insert(file.keypoints.end(), labels.keypoints.begin(), labels.keypoints.end());
  file.images.push_back({std::move(name), std::to_string(file.images.size()), labels.size});
}

}  // namespace stoker
