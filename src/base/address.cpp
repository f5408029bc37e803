#include "base/address.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>

#include "base/lists.h"
#include "base/text.h"

namespace stoker {
namespace {

constexpr std::string_view kLeftOut = "...";
constexpr std::string_view kEndsOfAddress = " \t\r\n\"<>";
constexpr std::string_view kClosingPunctuation = ".,:;')]}`";
constexpr size_t kNowhere = std::string_view::npos;

bool is_made_of(std::string_view text, int (*is_letter)(int), std::string_view others = "") {
  return std::ranges::all_of(text, [&](char c) {
    return is_letter(static_cast<unsigned char>(c)) != 0 || others.find(c) != kNowhere;
  });
}

bool is_web_protocol(std::string_view protocol) { return is_among(protocol, {"http", "https"}); }

// Times are hidden too, because they change with each new signature.
bool is_named_as_secret(std::string_view name) {
  const std::initializer_list<std::string_view> parts = {
      "sig", "token", "key",  "secret", "pass",   "pwd",  "credential", "auth",  "policy",
      "mac", "hash",  "code", "pin",    "expire", "date", "time",       "x-amz", "x-goog"};
  return std::ranges::any_of(parts,
                             [&](std::string_view part) { return name.find(part) != kNowhere; });
}

// A signature can have any name, so only parameters that are known to be harmless are shown: a few
// common names, and short numbers such as the 17 in "?photo=17".
bool is_harmless(std::string_view parameter) {
  constexpr size_t kLongestNumber = 9;
  const size_t equals = parameter.find('=');
  const std::string name = equals == kNowhere ? "" : lower_case(parameter.substr(0, equals));
  const std::string_view value = parameter.substr(equals + 1);
  if (value.size() <= kLongestNumber && is_made_of(value, isdigit)) {
    return !is_named_as_secret(name);
  }
  if (equals == kNowhere) return isalnum(static_cast<unsigned char>(value.front())) == 0;
  return is_made_of(value, isalnum, "._-/,+") &&
         is_among(name, {"alt",      "auto",   "crop", "dl",      "download",   "export", "file",
                         "filename", "fit",    "fm",   "format",  "generation", "id",     "image",
                         "img",      "inline", "name", "path",    "raw",        "ref",    "resize",
                         "revision", "size",   "v",    "version", "versionid"});
}

// Copies a text from left to right, leaving the secrets out.
class SecretFilter {
 public:
  SecretFilter(std::string_view text, bool is_one_address)
      : text_(text), ends_(is_one_address ? "" : kEndsOfAddress) {}

  std::string run() {
    while (at_ < text_.size()) {
      const char c = text_[at_++];
      shown_ += c;
      if (c == '\n' && !ends_.empty()) {
        protocol_.clear();
        is_in_query_ = false;
      } else if (c == ':' && rest().starts_with('/')) {
        start_address();
      } else if (c == '?' || (c == '&' && is_in_query_) ||
                 (c == '#' && is_web_protocol(protocol_))) {
        copy_query(c);
      }
    }
    return std::move(shown_);
  }

 private:
  std::string_view rest() const { return text_.substr(at_); }

  // In a message, an address ends at a space, and trailing punctuation belongs to the sentence.
  std::string_view word_in(std::string_view text) const {
    text = text.substr(0, text.find_first_of(ends_));
    return ends_.empty() ? text : text.substr(0, text.find_last_not_of(kClosingPunctuation) + 1);
  }

  // One slash is enough, because pathlib turns "https://host" into "https:/host".
  void start_address() {
    size_t start = at_ - 1;
    while (start > 0 && is_made_of(text_.substr(start - 1, 1), isalnum)) --start;
    if (at_ - start <= 2) return;  // This is a Windows drive.
    protocol_ = lower_case(text_.substr(start, at_ - 1 - start));
    is_in_query_ = false;
    for (; rest().starts_with('/') && !shown_.ends_with("//"); ++at_) shown_ += '/';
    const std::string_view login = rest().substr(0, login_size());
    if (login.empty()) return;
    shown_.append(harmless_user_in(login)).append(kLeftOut);
    at_ += login.size();
  }

  // The length of the user name and password that come next, or 0.
  size_t login_size() const {
    constexpr size_t kLongestLogin = 8192;
    std::string_view line = rest().substr(0, kLongestLogin);
    line = line.substr(0, std::min(line.find('\n'), line.find("://")));
    const std::string_view host = word_in(line.substr(0, line.find('/')));
    // In these, "@" separates a container from its account, or a repository from its revision.
    if (is_among(protocol_, {"git", "github", "oci", "zip", "tar", "file"})) return 0;
    const size_t colon = host.find(':');
    if (colon == kNowhere && is_among(protocol_, {"hf", "abfs", "abfss", "az", "wasb", "wasbs"})) {
      return 0;
    }
    const size_t sign =
        line.substr(0, std::min(line.find('/'), line.find_first_of(ends_))).rfind('@');
    if (sign != kNowhere) return sign;
    if (colon == kNowhere || host.starts_with('[') || host.starts_with("arn:")) return 0;
    const std::string_view port = host.substr(colon + 1, host.find_first_of("?#") - colon - 1);
    if (is_made_of(port, isdigit, "{}.,") || port.starts_with(':')) return 0;
    // What follows the colon is not a port. It is a password that contains a slash or a space, or
    // one that a message has truncated.
    if (line.find('@') != kNowhere) return line.find('@');
    return is_web_protocol(protocol_) || protocol_.ends_with("ftp") ? host.size() : 0;
  }

  // A short word before a real password is a user's name. Any other name may be a token.
  static std::string_view harmless_user_in(std::string_view login) {
    constexpr size_t kLongestUser = 8;
    const size_t colon = login.find(':');
    if (colon > kLongestUser || !is_made_of(login.substr(0, colon), islower)) return {};
    const std::string_view password = login.substr(colon + 1);
    const bool is_filler = password.size() < kLeftOut.size() || password.starts_with("x-");
    return is_filler ? "" : login.substr(0, colon + 1);
  }

  void copy_query(char opening) {
    std::string_view query = word_in(rest());
    query = query.substr(0, query.find('#'));
    // Outside the web, "?" is more often a wildcard or a question mark.
    const bool is_web = is_web_protocol(protocol_);
    if (query.find('=') == kNowhere && (!is_web || opening != '?')) return;
    is_in_query_ = true;
    std::string kept;
    bool has_secrets = false;
    for (size_t begin = 0, end = 0; begin < query.size(); begin = end + 1) {
      end = std::min(query.find('&', begin), query.size());
      const std::string_view parameter = query.substr(begin, end - begin);
      // With no protocol before it, this may be the name of a local file.
      const bool is_secret =
          protocol_.empty()
              ? is_named_as_secret(lower_case(parameter.substr(0, parameter.find('='))))
              : !is_harmless(parameter);
      has_secrets |= is_secret;
      if (!is_secret) kept.append(parameter).push_back('&');
    }
    shown_ += has_secrets ? kept.append(kLeftOut) : std::string(query);
    at_ += query.size();
  }

  std::string_view text_;
  std::string_view ends_;
  size_t at_ = 0;
  std::string shown_;
  std::string protocol_;  // This is the protocol of the line's latest address.
  bool is_in_query_ = false;
};

bool may_hold_secrets(std::string_view text) {
  return text.find('?') != kNowhere || text.find(":/") != kNowhere;
}

}  // namespace

std::string hide_secrets(std::string_view text) {
  return may_hold_secrets(text) ? SecretFilter(text, false).run() : std::string(text);
}

std::string printable_address(std::string_view address) {
  return is_url(address) ? SecretFilter(address, true).run() : std::string(address);
}

bool is_url(std::string_view path) {
  const size_t end = path.find("://");
  return end != kNowhere && end > 0 && is_made_of(path.substr(0, end), isalnum, "+-:");
}

}  // namespace stoker
