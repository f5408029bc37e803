#include "image/codec/tiff/tiff_file.h"

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <new>

#include "base/fail.h"
#include "image/codec/formats.h"

namespace stoker {
namespace {

// Most writers put the directory last, so it is what a cut removes first.
bool lacks_tiff_directory(FileBytes file) {
  const bool big_endian = file[0] == 'M';
  const bool big_tiff = file[big_endian ? 3 : 2] == '+';
  const auto number = [&](uint64_t at, size_t bytes) {
    uint64_t value = 0;
    for (size_t i = 0; i < bytes; ++i)
      value = value << 8 | file[at + (big_endian ? i : bytes - 1 - i)];
    return value;
  };
  if (file.size() < 16) return true;
  const size_t count_bytes = big_tiff ? 8 : 2;
  const uint64_t start = big_tiff ? number(8, 8) : number(4, 4);
  return start > file.size() - count_bytes ||
         number(start, count_bytes) > (file.size() - count_bytes - start) / (big_tiff ? 20 : 12);
}

}  // namespace

TiffFile::TiffFile(FileBytes file) : file_(file) {
  if (lacks_tiff_directory(file)) fail_cut(Format::tiff, file, "before the end of its directory");
  tiff_.reset(open());
  if (!tiff_) fail_with_message();
  message_[0] = '\0';
}

TIFF* TiffFile::open() {
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return 0; };
  const auto close = [](thandle_t) { return 0; };
  const auto unmap = [](thandle_t, void*, toff_t) {};
#if TIFFLIB_VERSION >= 20221213
  const std::unique_ptr<TIFFOpenOptions, decltype(&TIFFOpenOptionsFree)> options(
      TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
  if (!options) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, this);
  TIFFOpenOptionsSetWarningHandlerExtR(
      options.get(), [](TIFF*, void*, const char*, const char*, va_list) { return 1; }, nullptr);
  return TIFFClientOpenExt("TIFF", "r", this, read, write, seek, close, size, map, unmap,
                           options.get());
#else
  // Before 4.5, libtiff has one handler for the whole process.
  static std::once_flag silenced;
  std::call_once(silenced, [] {
    TIFFSetErrorHandler(nullptr);
    TIFFSetWarningHandler(nullptr);
  });
  return TIFFClientOpen("TIFF", "r", this, read, write, seek, close, size, map, unmap);
#endif
}

void TiffFile::fail_with_message() const {
  if (message_[0] == '\0') fail_damaged(Format::tiff, "libtiff cannot decode it");
  std::string message = message_.data();
  std::ranges::replace_if(
      message, [](char letter) { return letter < ' ' || letter > '~'; }, ' ');
  fail_damaged(Format::tiff, fmt::format("libtiff says \"{}\"", message));
}

tmsize_t TiffFile::read(thandle_t handle, void* out, tmsize_t wanted) {
  auto& self = *static_cast<TiffFile*>(handle);
  const FileBytes rest = self.file_.subspan(std::min<uint64_t>(self.position_, self.file_.size()));
  const size_t count = std::min(rest.size(), static_cast<size_t>(wanted));
  std::copy_n(rest.begin(), count, static_cast<uint8_t*>(out));
  self.position_ += count;
  return static_cast<tmsize_t>(count);
}

toff_t TiffFile::seek(thandle_t handle, toff_t offset, int origin) {
  auto& self = *static_cast<TiffFile*>(handle);
  if (origin == SEEK_CUR) offset += self.position_;
  if (origin == SEEK_END) offset += self.file_.size();
  self.position_ = offset;
  return offset;
}

toff_t TiffFile::size(thandle_t handle) { return static_cast<TiffFile*>(handle)->file_.size(); }

int TiffFile::map(thandle_t handle, void** start, toff_t* size) {
  const FileBytes file = static_cast<TiffFile*>(handle)->file_;
  *start = const_cast<uint8_t*>(file.data());  // libtiff maps files read-only
  *size = file.size();
  return 1;
}

int TiffFile::keep_message(TIFF* /*tiff*/, void* self, const char* /*module*/, const char* format,
                           va_list arguments) {
  auto& message = static_cast<TiffFile*>(self)->message_;
  if (message[0] == '\0') std::vsnprintf(message.data(), message.size(), format, arguments);
  return 1;
}

}  // namespace stoker
