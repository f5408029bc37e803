#include "base/fail.h"

#include "base/address.h"

namespace stoker {

void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args arguments) {
  throw Error(kind, hide_secrets(fmt::vformat(format, arguments)));
}

}  // namespace stoker
