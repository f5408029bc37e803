#pragma once

#include <cstdlib>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "storage/file.h"

namespace stoker {

// A new folder that is removed with everything in it.
class ScratchFolder {
 public:
  ScratchFolder() : path_((std::filesystem::temp_directory_path() / "stoker-XXXXXX").string()) {
    if (mkdtemp(path_.data()) == nullptr) fail_on_file(path_, "make the folder", errno);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

  void write(const std::string& name, std::span<const uint8_t> content) const {
    write_atomically(path_ + "/" + name, content);
  }
  void write_text(const std::string& name, std::string_view text) const {
    write(name, {reinterpret_cast<const uint8_t*>(text.data()), text.size()});
  }

 private:
  std::string path_;
};

}  // namespace stoker
