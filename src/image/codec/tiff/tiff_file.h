#pragma once

#include <tiffio.h>

#include <array>
#include <cstdarg>
#include <memory>

#include "image/codec/bytes.h"

namespace stoker {

// libtiff on a file in memory, at its first image, with its messages kept instead of printed.
class TiffFile {
 public:
  explicit TiffFile(FileBytes file);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_.get(); }

  // `T` must be the very type that libtiff gives this tag.
  template <class T>
  T tag(uint32_t number, T absent = {}) const {
    TIFFGetField(get(), number, &absent);
    return absent;
  }

  std::string_view description() const { return tag<const char*>(TIFFTAG_IMAGEDESCRIPTION, ""); }

  // Throws libtiff's complaint.
  [[noreturn]] void fail_with_message() const;

 private:
  static tmsize_t read(thandle_t handle, void* out, tmsize_t wanted);
  static toff_t seek(thandle_t handle, toff_t offset, int origin);
  static toff_t size(thandle_t handle);
  static int map(thandle_t handle, void** start, toff_t* size);
  static int keep_message(TIFF* tiff, void* self, const char* module, const char* format,
                          va_list arguments);
  TIFF* open();

  FileBytes file_;
  uint64_t position_ = 0;
  std::array<char, 200> message_{};
  std::unique_ptr<TIFF, decltype(&TIFFClose)> tiff_{nullptr, TIFFClose};
};

}  // namespace stoker
