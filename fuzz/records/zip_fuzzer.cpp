// Any bytes are a zip file whose members have their stated sizes, or a decode error.
#include <algorithm>

#include "../require.h"
#include "stoker/error.h"
#include "storage/zip_archive.h"

namespace stoker {
namespace {

// Holds one file, and allows no read beyond it.
class OneFileStorage final : public Storage {
 public:
  explicit OneFileStorage(std::span<const uint8_t> file) : file_(file) {}

  bool is_remote() const override { return false; }
  std::string absolute(const std::string& path) const override { return path; }
  std::vector<std::optional<FileEntry>> look_up(const std::vector<std::string>&) const override {
    return {};
  }
  std::vector<FileEntry> match(const std::string&) const override { return {}; }
  std::vector<ListedFolder> list(const std::string&, const ListingRules&) const override {
    return {};
  }
  std::vector<std::string> children(const std::string&) const override { return {}; }
  Tensor read(const std::string&, BufferPool*) const override { return {}; }

  Tensor read_range(const FileEntry&, int64_t offset, int64_t count, BufferPool*) const override {
    require(offset >= 0 && count >= 0 && offset + count <= std::ssize(file_), "reads stay inside");
    return Tensor::copy_of(DType::uint8, {count}, file_.data() + offset);
  }

 private:
  std::span<const uint8_t> file_;
};

bool succeeds(const auto& work) try {
  work();
  return true;
} catch (const Error& error) {
  require(error.kind() == ErrorKind::decode, "damage is a decode error");
  return false;
}

void check_members(const ZipArchive& archive) {
  const ZipDirectory& directory = archive.directory();
  int64_t bytes_used = 0;
  for (size_t i = 0; i < directory.size(); ++i) {
    const ZipMember& member = directory.member(i);
    require(archive.find_file(std::string(directory.name(i))) == i,
            "a member is found by its name");
    if (member.is_stored() && member.size > 1)
      succeeds([&] { archive.read_range(i, 1, member.size - 1, nullptr); });
    Tensor content;
    if (!succeeds([&] { content = archive.read(i, nullptr); })) continue;
    require(content.shape[0] == member.size, "a member has its stated size");
    bytes_used += member.compressed_size;
  }
  require(bytes_used <= archive.file().size, "no bytes serve two members");
  require(directory.has_folder(archive.find_folder("").value()), "the zipped folder exists");
  archive.match("**/*.png");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto storage = std::make_shared<OneFileStorage>(std::span(data, size));
  succeeds([&] { check_members(ZipArchive(storage, {"a.zip", static_cast<int64_t>(size)})); });
  return 0;
}

}  // namespace stoker
