// Value to and from JSON. The only file that includes the JSON library, which is slow to compile.
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/lists.h"
#include "stoker/value.h"

namespace stoker {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kMaxJsonDepth = 64;

Json encode_json(const Value& value) {
  if (value.is_null()) return nullptr;
  if (value.flag() != nullptr) return *value.flag();
  if (value.integer() != nullptr) return *value.integer();
  if (value.real() != nullptr) return *value.real();
  if (value.text() != nullptr) return *value.text();
  if (value.list() != nullptr) return mapped(*value.list(), encode_json);
  if (value.dict() != nullptr) {
    Json entries = Json::object();
    for (const auto& [name, entry] : *value.dict()) entries[name] = encode_json(entry);
    return entries;
  }
  fail(ErrorKind::argument, "JSON cannot hold {}, which lives in this process. Use pickle instead.",
       value.to_string());
}

// Builds the Value during parsing, which takes linear time on large files and limits the nesting.
class ValueBuilder : public nlohmann::json_sax<Json> {
 public:
  bool null() override { return add({}); }
  bool boolean(bool flag) override { return add(flag); }
  bool number_integer(int64_t number) override { return add(number); }
  bool number_unsigned(uint64_t number) override {
    return add(number > INT64_MAX ? Value(static_cast<double>(number)) : Value(number));
  }
  bool number_float(double number, const std::string& /*text*/) override { return add(number); }
  bool string(std::string& text) override { return add(std::move(text)); }
  bool binary(Json::binary_t& /*bytes*/) override { return false; }
  bool start_object(size_t /*size*/) override { return open(true); }
  bool start_array(size_t /*size*/) override { return open(false); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(std::string& name) override {
    open_.back().entries.emplace_back(std::move(name), Value());
    return true;
  }
  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    const std::string_view message = error.what();
    fail(ErrorKind::decode, "not valid JSON: {}", message.substr(message.find(' ') + 1));
  }

  Value result;

 private:
  struct Container {
    bool is_dict;
    List items;
    Dict entries;
  };

  bool open(bool is_dict) {
    if (open_.size() == kMaxJsonDepth) {
      fail(ErrorKind::decode, "the JSON is nested more than {} levels deep", kMaxJsonDepth);
    }
    open_.push_back({is_dict, {}, {}});
    return true;
  }

  bool close() {
    Container done = std::move(open_.back());
    open_.pop_back();
    return add(done.is_dict ? Value(std::move(done.entries)) : Value(std::move(done.items)));
  }

  bool add(Value value) {
    if (open_.empty()) {
      result = std::move(value);
    } else if (open_.back().is_dict) {
      open_.back().entries.back().second = std::move(value);
    } else {
      open_.back().items.push_back(std::move(value));
    }
    return true;
  }

  std::vector<Container> open_;
};

}  // namespace

std::string Value::to_json() const {
  try {
    return encode_json(*this).dump(2);
  } catch (const Json::type_error&) {
    fail(ErrorKind::argument, "JSON cannot hold a name that is not UTF-8. Use pickle instead.");
  }
}

Value Value::from_json(std::string_view json) {
  ValueBuilder builder;
  Json::sax_parse(json, &builder);
  return builder.result;
}

}  // namespace stoker
