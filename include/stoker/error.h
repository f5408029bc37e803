#pragma once

#include <stdexcept>
#include <string>

#include "stoker/export.h"

namespace stoker {

enum class ErrorKind {
  argument,       // a value outside what a function or op accepts
  argument_type,  // a missing or unknown argument, or one of the wrong type
  not_found,      // a file or folder does not exist
  read,           // a file exists but cannot be read or written
  decode,         // a file's content is damaged, unsupported or over a limit
  shape,          // samples do not fit an op, or each other
  state,          // a saved state or pipeline does not fit
  usage,          // a closed loader, or one used after fork
  timeout,        // storage did not answer in time
  device,         // the GPU or its driver
};

// Everything stoker throws. The message names the file or argument, and the cause.
class STOKER_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace stoker
