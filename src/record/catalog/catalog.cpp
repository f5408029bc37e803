#include "record/catalog/catalog.h"

#include <algorithm>
#include <map>

#include "base/fail.h"
#include "base/lists.h"
#include "base/text.h"
#include "record/catalog/manifest.h"
#include "record/fields/packed_fields.h"
#include "stoker/warning.h"
#include "storage/file.h"
#include "storage/patterns.h"

namespace stoker {
namespace {

// What lies beside shards, and is caught by a pattern such as "train/*".
bool is_companion(const FileEntry& file) {
  const std::string name = lower_case(name_part(file.path));
  for (const char* ending : {".json", ".txt", ".md", ".idx", ".index", ".csv", ".yaml", ".parquet",
                             ".md5", ".sha256", ".crc", ".log"}) {
    if (name.ends_with(ending)) return true;
  }
  return name == "license" || name == "readme" || name == "_success";
}

bool may_be_folder(const Storage& storage, const std::string& pattern) {
  if (storage.is_known_folder(pattern)) return true;
  if (storage.is_remote() && pattern.find('?') != std::string::npos) return false;
  if (stands_for_many(pattern)) return false;
  const bool is_web_folder = storage.is_remote() &&
                             name_part(pattern).find('.') == std::string::npos &&
                             pattern.starts_with("http");
  return pattern.ends_with('/') || is_web_folder || !storage.look_up({pattern}).front();
}

void add_packed(Catalog& catalog, FileEntry file, const Manifest::Entry& entry) {
  if (file.size == entry.bytes) {
    catalog.shards.push_back({std::move(file), entry.records, entry.index});
    return;
  }
  warn(fmt::format("{}: it has {} bytes, but had {} when it was packed.", file.path,
                   with_commas(file.size), with_commas(entry.bytes)));
  // The records that a cut has lost are bad samples.
  const auto count = file.size < entry.bytes ? std::optional(entry.records) : std::nullopt;
  catalog.shards.push_back({std::move(file), count});
}

std::optional<Catalog> read_packed_folder(const ShardFormat& format, const Storage& storage,
                                          const std::string& folder) {
  const std::optional<Manifest> manifest = read_manifest(storage, folder);
  if (!manifest) return std::nullopt;
  if (manifest->shard_format != format.name) {
    fail(ErrorKind::argument, "{}: it holds {} shards, which {} does not read.", folder,
         manifest->shard_format, format.source);
  }
  auto paths =
      mapped(manifest->shards, [&](const auto& shard) { return join_path(folder, shard.name); });
  std::vector<FileEntry> files = require_files(storage, paths);
  Catalog catalog{.classes = manifest->classes, .packed_fields = manifest->fields};
  for (size_t i = 0; i < files.size(); ++i) {
    add_packed(catalog, std::move(files[i]), manifest->shards[i]);
  }
  return catalog;
}

std::vector<FileEntry> files_in_folder(const Storage& storage, const std::string& folder) {
  std::vector<FileEntry> files = storage.match(join_path(escape_wildcards(folder), "*"));
  std::erase_if(files, [](const FileEntry& file) {
    return is_companion(file) || is_clutter(name_part(file.path));
  });
  std::ranges::sort(files, [](const auto& a, const auto& b) { return a.path < b.path; });
  return files;
}

// Adds what the manifests beside the files know.
Catalog catalogue_of(const ShardFormat& format, const Storage& storage,
                     std::vector<FileEntry> files) {
  constexpr size_t kMostFolders = 64;  // each costs a request
  std::map<std::string, std::optional<Manifest>, std::less<>> manifests;
  std::map<std::string, const Manifest::Entry*> packed;
  Catalog catalog;
  for (FileEntry& file : files) {
    const std::string folder(folder_part(file.path));
    const bool is_signed = storage.is_remote() && file.path.find('?') != std::string::npos;
    if (!is_signed && !manifests.contains(folder) && manifests.size() < kMostFolders) {
      const auto& manifest = manifests[folder] = read_manifest(storage, folder);
      if (manifest && manifest->shard_format == format.name) {
        for (const auto& entry : manifest->shards) packed[join_path(folder, entry.name)] = &entry;
      }
    }
    const auto found = packed.find(file.path);
    if (found == packed.end()) {
      catalog.shards.push_back({std::move(file)});
      continue;
    }
    const std::vector<std::string>& classes = manifests[folder]->classes;
    if (catalog.classes.empty()) catalog.classes = classes;
    if (catalog.shards.empty()) catalog.packed_fields = manifests[folder]->fields;
    const bool is_alike = catalog.packed_fields.empty() ||
                          are_packed_alike(catalog.packed_fields, manifests[folder]->fields);
    if (!is_alike || (!classes.empty() && classes != catalog.classes)) {
      fail(ErrorKind::argument,
           "{}: it was packed with other classes or fields than {}. Open each folder by itself, "
           "and join them with stoker.concat.",
           file.path, catalog.shards.front().file.path);
    }
    add_packed(catalog, std::move(file), *found->second);
  }
  return catalog;
}

}  // namespace

Catalog find_shards(const ShardFormat& format, const Storage& storage,
                    const std::vector<std::string>& patterns,
                    const std::optional<std::string>& split) {
  const std::string& first = patterns.front();
  std::vector<FileEntry> files;
  if (patterns.size() == 1 && may_be_folder(storage, first)) {
    if (!split) {
      if (auto packed = read_packed_folder(format, storage, first)) return *std::move(packed);
    }
    if (&format == &kTfRecordFormat) {
      if (auto tfds = read_tfds_folder(storage, first, split)) return *std::move(tfds);
    }
    if (!storage.is_remote() || first.ends_with('/') || storage.is_known_folder(first) ||
        !storage.look_up({first}).front()) {
      files = files_in_folder(storage, first);
      if (files.empty()) {
        fail(ErrorKind::not_found, "{}: there is no such file, nor a folder with shards.", first);
      }
    }
  }
  if (split) {
    fail(ErrorKind::argument,
         "{}: split= needs a TensorFlow Datasets folder, and there is no dataset_info.json here.",
         first);
  }
  if (files.empty()) files = find_files(storage, patterns);
  const bool has_shards = !std::ranges::all_of(files, is_companion);
  if (has_shards && std::ranges::any_of(patterns, has_wildcards)) {
    std::erase_if(files, is_companion);
  }
  return catalogue_of(format, storage, std::move(files));
}

}  // namespace stoker
