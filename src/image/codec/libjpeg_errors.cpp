#include "image/codec/libjpeg_errors.h"

#include <jerror.h>

#include <array>

namespace stoker {

LibjpegErrors::LibjpegErrors() : jpeg_error_mgr{} {
  jpeg_std_error(this);
  error_exit = jump_out;
  emit_message = sort_warning;
}

bool LibjpegErrors::ran_out_of_data() const {
  return msg_code == JWRN_HIT_MARKER || msg_code == JWRN_MUST_RESYNC;
}

bool LibjpegErrors::found_bad_entropy_data() const {
#ifdef D_ARITH_CODING_SUPPORTED
  if (msg_code == JWRN_ARITH_BAD_CODE) return true;
#endif
  return ran_out_of_data() || msg_code == JWRN_HUFF_BAD_CODE;
}

std::string LibjpegErrors::message() {
  jpeg_common_struct codec{.err = this};
  std::array<char, JMSG_LENGTH_MAX> text{};
  format_message(&codec, text.data());
  return text.data();
}

void LibjpegErrors::jump_out(j_common_ptr codec) {
  std::longjmp(static_cast<LibjpegErrors*>(codec->err)->landing_, 1);  // NOLINT(cert-err52-cpp)
}

void LibjpegErrors::sort_warning(j_common_ptr codec, int level) {
  if (level < 0 && static_cast<LibjpegErrors*>(codec->err)->found_bad_entropy_data()) {
    jump_out(codec);
  }
}

}  // namespace stoker
