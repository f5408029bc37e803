#pragma once

#include "source/wrapped_source.h"

namespace stoker {

// Where the relative paths of some rows start, and how their storage is opened.
struct PathRoot {
  int64_t first_row = 0;
  std::string folder;
  StorageOptions storage;
};

// Rows with a field of text that names a file. The field gets that file as its range, and the row
// gets the file's name, so that rows which share a file are known to.
class NamedFiles final : public WrappedSource {
 public:
  // Reads the paths of `rows` now. No other row may be asked for.
  NamedFiles(std::shared_ptr<const Source> source, size_t field, std::span<const int64_t> rows,
             const std::vector<PathRoot>& roots);

  Access access() const override;
  bool calls_host() const override { return is_remote_ || source_->calls_host(); }
  std::string name(int64_t index) const override;
  std::string locate(int64_t index) const override;
  std::optional<uint64_t> sample_version(int64_t index) const override;
  bool has_ranges(size_t field) const override { return field == field_; }
  FileRange range_of(int64_t index, size_t field) const override;

 private:
  struct File {
    std::string path;  // empty if the row names none
    StoragePointer storage;
  };

  size_t field_;
  std::vector<File> files_;
  bool is_remote_ = false;
};

}  // namespace stoker
