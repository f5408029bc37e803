// A pipeline as text.
#include "pipeline/json.h"

#include <algorithm>
#include <cstdlib>
#include <unordered_map>

#include "base/address.h"
#include "base/fail.h"
#include "base/lists.h"
#include "base/params/argument.h"
#include "stoker/pipeline.h"

namespace stoker {
namespace {

constexpr const char* kLeftOutKey = "secret_left_out";
constexpr const char* kPairsKey = "ordered_pairs";
constexpr const char* kOptionsKey = "storage_options";

// Numbers the different secrets that are printed alike, from 1, in the order of their appearance.
class SecretNumbering {
 public:
  int64_t number_of(const std::string& printed, const Value& secret) {
    List& alike = by_printed_[printed];
    if (const std::string* address = secret.text()) {
      const auto [entry, is_new] = by_address_.try_emplace(*address, std::ssize(alike) + 1);
      if (is_new) alike.push_back(secret);
      return entry->second;
    }
    const int64_t position = std::ranges::find(alike, secret) - alike.begin();
    if (position == std::ssize(alike)) alike.push_back(secret);
    return position + 1;
  }

  const Value* find(const std::string& printed, int64_t number) const {
    const auto alike = by_printed_.find(printed);
    const bool is_known =
        alike != by_printed_.end() && number >= 1 && number <= std::ssize(alike->second);
    return is_known ? &alike->second[number - 1] : nullptr;
  }

 private:
  std::unordered_map<std::string, List> by_printed_;
  std::unordered_map<std::string, int64_t> by_address_;
};

// A name that continues a web address, such as "a.png?sig=1" below a table's root, has a query too.
std::string printed_form(const std::string& text, bool continues_address) {
  constexpr std::string_view kAnyRoot = "https://host/";
  if (is_url(text)) return printable_address(text);
  if (!continues_address || text.find('?') == std::string::npos) return text;
  return printable_address(std::string(kAnyRoot) + text).substr(kAnyRoot.size());
}

// Returns a list or dict whose members have gone through `change(key, member)`.
template <class Change>
Value with_members_changed(const Value& value, const Change& change) {
  if (const List* items = value.list()) {
    return mapped<Value>(*items, [&](const Value& item) { return change("", item); });
  }
  if (value.dict() == nullptr) return value;
  Dict changed;
  for (const auto& [key, entry] : *value.dict()) changed.emplace_back(key, change(key, entry));
  return changed;
}

// The order of these dicts is that of a batch's fields, and JSON tools may sort an object's keys.
Value with_pairs(std::string_view key, const Value& value) {
  const Value inner = with_members_changed(value, with_pairs);
  const bool is_ordered = is_among(key, {"features", "groups", "inputs", "targets", "weights"});
  if (!is_ordered || inner.dict() == nullptr) return inner;
  List pairs;
  for (const auto& [name, entry] : *inner.dict()) pairs.emplace_back(List{name, entry});
  return Dict{{kPairsKey, pairs}};
}

Value without_pairs(std::string_view /*key*/, const Value& value) {
  const List* pairs = value[kPairsKey].list();
  if (pairs == nullptr) return with_members_changed(value, without_pairs);
  Dict entries;
  for (const Value& pair : *pairs) {
    const List both = items_of(pair);
    if (both.size() != 2 || both[0].text() == nullptr) {
      fail(ErrorKind::state, "'{}' must hold pairs of a name and a value; got {}.", kPairsKey,
           pair.to_string());
    }
    entries.emplace_back(*both[0].text(), without_pairs("", both[1]));
  }
  return entries;
}

// True for options such as {"anon": true, "endpoint_url": "https://host"}, which anyone may know.
bool gives_only_public_access(std::string_view name, const Value& option) {
  if (const Dict* options = option.dict()) {
    return std::ranges::all_of(*options, [](const auto& entry) {
      return gives_only_public_access(entry.first, entry.second);
    });
  }
  if (option.is_null() || option.flag() != nullptr || option == Value("anon")) return true;
  const bool names_server = name == "endpoint_url" || name == "endpoint" || name == "region_name";
  return names_server && option.text() != nullptr && hide_secrets(*option.text()) == *option.text();
}

class SecretRemover {
 public:
  Value remove_from(const Value& value, bool continues_address) {
    if (const std::string* text = value.text()) {
      const std::string printed = printed_form(*text, continues_address);
      return printed == *text ? value : placeholder(printed, numbering_.number_of(printed, value));
    }
    const std::string* root = value["root"].text();
    const bool has_web_root = root != nullptr && is_url(*root) && root->starts_with("http");
    return with_members_changed(value, [&](std::string_view key, const Value& member) {
      if (key == kOptionsKey) return remove_from_options(member);
      return remove_from(member, continues_address || (has_web_root && key == "paths"));
    });
  }

 private:
  static Value placeholder(const Value& printed, int64_t number) {
    Dict entries{{kLeftOutKey, printed}};
    if (number > 1) entries.emplace_back("number", number);
    return entries;
  }

  Value remove_from_options(const Value& options) {
    if (gives_only_public_access("", options)) return options;
    const Value printed =
        with_members_changed(options, [](std::string_view, const Value&) { return Value("..."); });
    return placeholder(printed, numbering_.number_of("", options));
  }

  SecretNumbering numbering_;
};

class SecretRestorer {
 public:
  explicit SecretRestorer(const Value& secrets)
      : replaces_options_(secrets[kOptionsKey].dict() != nullptr) {
    take(secrets);
  }

  Value restore(const Value& value) {
    if (const Value& printed = value[kLeftOutKey]; !printed.is_null()) {
      if (!has_secrets_) take(secrets_from_environment());
      const int64_t* number = value["number"].integer();
      return printed.text() != nullptr ? address(*printed.text(), number != nullptr ? *number : 1)
                                       : options(printed, number != nullptr ? *number : 1);
    }
    return with_members_changed(
        value, [&](std::string_view, const Value& member) { return restore(member); });
  }

  // Options that are given also replace those that the JSON holds, unless some were left out:
  // then they belong to that source alone, and must not be sent to another one's server.
  bool should_replace_options() const { return replaces_options_ && !has_used_options_; }

  Value replace_options(const Value& value) const {
    return with_members_changed(value, [&](std::string_view key, const Value& member) {
      return key == kOptionsKey ? options_.front() : replace_options(member);
    });
  }

 private:
  static Value secrets_from_environment() {
    const char* json = std::getenv("STOKER_SECRETS");
    if (json == nullptr || *json == '\0') return {};
    try {
      return Value::from_json(json);
    } catch (const Error&) {  // Its message would quote the text.
      fail(ErrorKind::argument, "STOKER_SECRETS is not valid JSON.");
    }
  }

  void take(const Value& secrets) {
    if (!secrets[kOptionsKey].is_null()) options_ = items_of(secrets[kOptionsKey]);
    const Value& addresses = secrets["addresses"];
    for (const Value& address : addresses.is_null() ? List() : items_of(addresses)) {
      if (address.text() == nullptr) fail(ErrorKind::argument_type, "addresses must be strings.");
      const std::string printed = printed_form(*address.text(), true);
      addresses_.number_of(printed, address);
      has_secrets_ = true;
    }
    has_secrets_ |= !options_.empty();
  }

  Value address(const std::string& printed, int64_t number) const {
    if (const Value* whole = addresses_.find(printed, number)) return *whole;
    // One password serves all the files below a folder or host that was given with it.
    if (!printed.ends_with("...")) {
      for (size_t slash = printed.rfind('/'); slash != std::string::npos && slash > 0;
           slash = printed.rfind('/', slash - 1)) {
        for (const size_t end : {slash + 1, slash}) {
          const Value* start = addresses_.find(printed.substr(0, end), number);
          if (start != nullptr) return *start->text() + printed.substr(end);
        }
      }
    }
    fail(ErrorKind::state,
         "the pipeline was saved without the password or signature of {}{}. Give the whole address "
         "again, as in from_json(text, addresses=[...]), or for a command in "
         "STOKER_SECRETS='{{\"addresses\": [...]}}'.",
         printed, number > 1 ? fmt::format(" (number {} of those that read so)", number) : "");
  }

  Value options(const Value& printed, int64_t number) {
    has_used_options_ = true;
    if (number >= 1 && number <= std::ssize(options_)) return options_[number - 1];
    if (!options_.empty()) {
      fail(ErrorKind::state,
           "the pipeline's sources had different storage_options. Pass a list of them, in the "
           "order of the sources and without repeats; number {} was {}.",
           number, printed.to_string());
    }
    fail(ErrorKind::state,
         "the pipeline was saved without its storage_options, {}. Give them again, as in "
         "from_json(text, storage_options={{...}}), or for a command in "
         "STOKER_SECRETS='{{\"storage_options\": {{...}}}}'. An empty dict leaves them to the "
         "environment.",
         printed.to_string());
  }

  const bool replaces_options_;
  bool has_secrets_ = false;
  bool has_used_options_ = false;
  List options_;
  SecretNumbering addresses_;
};

}  // namespace

Value with_secrets(const Value& description, const Value& secrets) {
  SecretRestorer restorer(secrets);
  const Value restored = restorer.restore(without_pairs("", description));
  return restorer.should_replace_options() ? restorer.replace_options(restored) : restored;
}

std::string Pipeline::to_json() const {
  return with_pairs("", SecretRemover().remove_from(description(), false)).to_json();
}

Pipeline Pipeline::from_json(std::string_view json) {
  return from_description(with_secrets(Value::from_json(json), {}));
}

}  // namespace stoker
