#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace stoker {

// What the labels 0, 1, ... of a field stand for. Copies share the list, which may be long.
class ClassNames {
 public:
  ClassNames();
  ClassNames(std::vector<std::string> names);

  const std::vector<std::string>& list() const { return *names_; }
  int64_t size() const { return std::ssize(*names_); }
  bool empty() const { return names_->empty(); }
  const std::string& operator[](int64_t label) const { return (*names_)[label]; }

 private:
  std::shared_ptr<const std::vector<std::string>> names_;
};

// Finds labels by name. Names are compared in Unicode NFC, because macOS stores an accented letter
// as two characters. Where several labels have one name, it finds the first.
class ClassIndex {
 public:
  ClassIndex() = default;
  explicit ClassIndex(const std::vector<std::string>& names);

  std::optional<int64_t> find(std::string_view name) const;

  // The name's label, which is `label` unless the name has one already.
  int64_t add(std::string_view name, int64_t label);

 private:
  std::unordered_map<std::string, int64_t> labels_;
};

}  // namespace stoker
