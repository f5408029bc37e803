#pragma once

#include <csetjmp>
#include <cstdio>
#include <string>

// jpeglib.h needs <cstdio> before it.
#include <jpeglib.h>

namespace stoker {

// Replaces libjpeg's own handler, which prints and exits. Warnings that mean wrong pixels count as
// errors; the others are dropped.
class LibjpegErrors : public jpeg_error_mgr {
 public:
  LibjpegErrors();

  // Whether `call` ran to its end. An error jumps out of it, so it must own nothing.
  template <class Call>
  [[nodiscard]] bool attempt(Call call) {
    if (setjmp(landing_) != 0) return false;  // NOLINT(cert-err52-cpp): libjpeg is C
    call();
    return true;
  }

  bool ran_out_of_data() const;
  bool found_bad_entropy_data() const;
  std::string message();

 private:
  [[noreturn]] static void jump_out(j_common_ptr codec);
  static void sort_warning(j_common_ptr codec, int level);

  std::jmp_buf landing_{};
};

}  // namespace stoker
