#include "record/inflated_copy.h"

#define ZLIB_CONST
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include <array>
#include <filesystem>
#include <vector>

#include "base/fail.h"
#include "base/thread_context.h"
#include "storage/byte_window.h"
#include "storage/file.h"
#include "storage/open_files.h"

namespace stoker {
namespace {

constexpr int64_t kCompressedStep = 4 << 20;

// Finished copies get this time of modification, so that any later write to one shows.
constexpr int64_t kSealSeconds = 1'500'000'000;

bool is_gzip(FileBytes start) { return holds_at(start, 0, "\x1f\x8b\x08"); }

std::string inflate_file(ByteWindow& packed, DraftFile& out) {
  z_stream stream{};
  constexpr int kGzipOrZlib = 32 + MAX_WBITS;
  if (inflateInit2(&stream, kGzipOrZlib) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> release(&stream, &inflateEnd);
  std::vector<uint8_t> buffer(512 << 10);
  for (int64_t used = 0;;) {
    check_interrupt();
    if (stream.avail_in == 0) {
      const FileBytes more = packed.at(used, kCompressedStep);
      stream.next_in = more.data();
      stream.avail_in = static_cast<uInt>(more.size());
      used += std::ssize(more);
    }
    stream.next_out = buffer.data();
    stream.avail_out = static_cast<uInt>(buffer.size());
    const int status = inflate(&stream, Z_NO_FLUSH);
    out.append({buffer.data(), buffer.size() - stream.avail_out});
    if (status == Z_OK) continue;
    if (status == Z_BUF_ERROR) return "the compressed file is cut short.";
    if (status != Z_STREAM_END) {
      return fmt::format("the compressed data is damaged ({}).",
                         stream.msg != nullptr ? stream.msg : "no reason given");
    }
    // Files joined with `cat`, and those of pigz and bgzip, have several members.
    const int64_t end = used - stream.avail_in;
    if (!is_deflated(packed.at(end, 3))) return {};
    const FileBytes rest = packed.at(end, used - end);
    stream.next_in = rest.data();
    inflateReset(&stream);
  }
}

}  // namespace

bool is_deflated(FileBytes start) {
  const bool is_zlib = start.size() >= 2 && (start[0] & 0x8f) == Z_DEFLATED &&
                       (start[1] & 0x20) == 0 && big16(start.data()) % 31 == 0;
  return is_zlib || is_gzip(start);
}

std::string_view foreign_compression(FileBytes start) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kSignatures = {
      {{"BZh", "bzip2"},
       {"\xfd"
        "7zXZ",
        "xz"},
       {"\x28\xb5\x2f\xfd", "Zstandard"},
       {"\x04\x22\x4d\x18", "LZ4"},
       {"PK\x03\x04", "zip"}}};
  for (const auto& [signature, name] : kSignatures) {
    if (holds_at(start, 0, signature)) return name;
  }
  return {};
}

InflatedCopy::InflatedCopy(StoragePointer storage, FileEntry original, std::string path)
    : storage_(std::move(storage)), original_(std::move(original)), path_(std::move(path)) {}

InflatedCopy::~InflatedCopy() {
  close_files_of(this);
  if (temporary_of_ == getpid()) unlink(path_.c_str());
}

bool InflatedCopy::adopt(int64_t size) {
  try {
    const File file(path_);
    size_ = size;
    return file.size() == size && file.modified_nanoseconds() == kSealSeconds * 1'000'000'000;
  } catch (const Error&) {
    return false;
  }
}

std::string InflatedCopy::make() {
  std::optional<DraftFile> draft;
  try {
    if (!path_.empty()) draft.emplace(path_);
  } catch (const Error&) {
    path_.clear();
  }
  if (!draft) {
    const std::string name =
        fmt::format("stoker-inflated-{}-{}", getpid(), reinterpret_cast<uintptr_t>(this));
    path_ = std::filesystem::temp_directory_path() / name;
    temporary_of_ = getpid();
    draft.emplace(path_);
  }
  const auto fetch = [&](int64_t offset, int64_t count) {
    return storage_->read_range(original_, offset, count, nullptr);
  };
  ByteWindow packed(original_.size, fetch, 0, 0);
  std::string fault = inflate_file(packed, *draft);
  size_ = draft->size();
  const std::array<timespec, 2> times = {{{0, UTIME_NOW}, {kSealSeconds, 0}}};
  futimens(draft->descriptor(), times.data());
  draft->publish();
  return fault;
}

Tensor InflatedCopy::read(int64_t offset, int64_t count, BufferPool* buffers) {
  const FilePointer file = keep_open(this, {}, [&] {
    const auto lock = lock_interruptibly(mutex_);
    if (access(path_.c_str(), F_OK) != 0) make();
    return std::make_shared<File>(path_);
  });
  return file->read(offset, count, buffers);
}

}  // namespace stoker
