// The layout of a zip file: its central directory, and the data of its members. Errors give only
// the cause, and the caller names the file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/memory/buffer_pool.h"
#include "storage/byte_window.h"
#include "storage/listing.h"

namespace stoker {

struct ZipMember {
  static constexpr int64_t kHeaderBytes = 30;

  int64_t offset = 0;  // of its header
  int64_t end = 0;     // Its header and data lie before this, and no other member does.
  int64_t compressed_size = 0;
  int64_t size = 0;
  uint32_t crc = 0;
  uint16_t method = 0;
  bool is_encrypted = false;
  bool is_link = false;

  bool is_stored() const { return method == 0; }

  // Says why stoker does not read such members. Empty for those that it reads.
  std::string obstacle() const;

  // Throws a decode error for an obstacle, or for sizes that are impossible or above the limits.
  // With `is_read_whole`, the limit for one file applies too.
  void check(bool is_read_whole) const;

  // Where its data starts in the zip file, given the bytes from `offset` on.
  int64_t data_offset(std::span<const uint8_t> header) const;

  // Its content, given the bytes from `offset` to `end`, after check(). A stored member shares
  // their memory. `buffers` may be null.
  Tensor extract(const Tensor& record, BufferPool* buffers) const;
};

// The members, sorted by name. Names are in UTF-8, with "/" between their parts and at the end of
// a folder's. Of several members with one name, only the last is kept, as unpacking would do.
class ZipDirectory {
 public:
  ZipDirectory(int64_t file_size, const ByteWindow::Fetch& fetch);

  size_t size() const { return members_.size(); }
  std::string_view name(size_t index) const { return names_[index]; }
  const ZipMember& member(size_t index) const { return members_[index]; }

  std::optional<size_t> find(std::string_view name) const;

  // The members whose names start with `folder`, which is empty or ends in "/": the number of the
  // first, and of the one after the last.
  std::pair<size_t, size_t> below(std::string_view folder) const;

  bool has_folder(std::string_view folder) const;

  // As list_children(). Folders need no members of their own.
  std::vector<std::string> children(std::string_view folder) const;

 private:
  // How many names at the start of the list pass `test`, which no later one passes.
  size_t count_leading(const auto& test) const;

  NameList names_;
  std::vector<ZipMember> members_;
};

}  // namespace stoker
