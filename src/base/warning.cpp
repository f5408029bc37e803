#include "stoker/warning.h"

#include <atomic>
#include <cstdio>

#include "base/address.h"

namespace stoker {
namespace {

void print_warning(const std::string& message) {
  static_cast<void>(std::fprintf(stderr, "stoker: %s\n", message.c_str()));
}

std::atomic<void (*)(const std::string&)> warning_handler = &print_warning;

}  // namespace

void set_warning_handler(void (*handler)(const std::string&)) { warning_handler = handler; }

void warn(const std::string& message) { warning_handler.load()(hide_secrets(message)); }

}  // namespace stoker
