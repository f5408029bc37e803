// Which files in the cache folder are stoker's. Users may point the cache at a folder that holds
// their own files, so nothing else is ever counted or deleted.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace stoker {

enum class CacheKind : uint8_t {
  seek_index,
  shard_index,
  shard_column,
  inflated_shard,
  samples,
  video_index
};

// The entries of one kind are NAME-vVERSION/HASH.EXTENSION, perhaps with one more folder between.
struct CacheNamespace {
  std::string_view name;
  int version;  // Raise it when the entries' format or meaning changes.
  std::string_view extension;
  std::string_view title;
};

// They are in the order of CacheKind.
std::span<const CacheNamespace> cache_namespaces();

struct CacheFile {
  std::string path;
  CacheKind kind;
  int64_t bytes = 0;
  int64_t last_used = 0;  // This is in nanoseconds since 1970.
  bool is_being_written = false;
};

// Lists the entries and drafts of every version, with the least recently used first.
std::vector<CacheFile> list_cache_files(const std::string& folder);

// Makes an entry the most recently used.
void mark_as_used(const std::string& path);

// Keeps a file of samples from being evicted for as long as the descriptor is open.
void mark_as_in_use(int descriptor);
bool is_in_use(const CacheFile& file);

// Also removes the sub-folders that this leaves empty. Returns whether the file is gone.
bool remove_cache_file(const std::string& folder, const CacheFile& file);

}  // namespace stoker
