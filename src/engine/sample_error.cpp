#include "engine/sample_error.h"

#include <algorithm>
#include <cctype>

#include "base/address.h"
#include "base/fail.h"
#include "base/system/host_queue.h"

namespace stoker {
namespace {

std::string quoted_for_shell(const std::string& word) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c >= 0x80 ||
           std::string_view("/._-:+@").find(c) != std::string::npos;
  };
  if (std::ranges::all_of(word, is_plain)) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

}  // namespace

bool is_bad_sample(const std::exception_ptr& error, FailedIn stage) {
  try {
    std::rethrow_exception(error);
  } catch (const Error& cause) {
    // An exception in the user's op is more likely a bug than a bad sample.
    if (stage == FailedIn::ops && dynamic_cast<const HostError*>(&cause) != nullptr) return false;
    return cause.kind() == ErrorKind::decode || cause.kind() == ErrorKind::read ||
           cause.kind() == ErrorKind::not_found;
  } catch (...) {
    return false;
  }
}

bool is_timeout(const std::exception_ptr& error) try {
  std::rethrow_exception(error);
} catch (const Error& cause) {
  return cause.kind() == ErrorKind::timeout;
} catch (...) {
  return false;
}

std::exception_ptr name_sample_in(const std::exception_ptr& error, FailedIn stage,
                                  const std::string& sample) {
  try {
    std::rethrow_exception(error);
  } catch (const HostError& cause) {
    return std::make_exception_ptr(HostError(cause.kind(), sample + ": " + cause.what(),
                                             cause.exception(), "stoker was working on " + sample));
  } catch (const Error& cause) {
    if (stage == FailedIn::reading) return error;
    const std::string_view message = cause.what();
    return std::make_exception_ptr(Error(
        cause.kind(), fmt::format("{}: {}{}", sample, message, message.ends_with('.') ? "" : ".")));
  } catch (...) {
    return error;
  }
}

std::exception_ptr add_line_to(const std::exception_ptr& error, const std::string& line) {
  try {
    std::rethrow_exception(error);
  } catch (const HostError& cause) {
    return std::make_exception_ptr(
        HostError(cause.kind(), cause.what(), cause.exception(), cause.note() + "\n" + line));
  } catch (const Error& cause) {
    return std::make_exception_ptr(Error(cause.kind(), cause.what() + ("\n" + line)));
  }
}

std::string bad_sample_advice(const Source& source) {
  const std::string name = source.command_line_name();
  if (name.empty()) return "Pass on_error=\"replace\" to train past such samples.";
  return fmt::format(
      "List every such file with `stoker check {}`, or pass on_error=\"replace\" to train past "
      "them.",
      quoted_for_shell(printable_address(name)));
}

}  // namespace stoker
