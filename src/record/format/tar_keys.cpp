#include "record/format/tar_keys.h"

#include <algorithm>
#include <map>
#include <set>
#include <vector>

#include "base/text.h"
#include "storage/file_tree.h"

namespace stoker {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool has_digit(std::string_view text) { return text.find_first_of(kDigits) != text.npos; }
bool is_all_digits(std::string_view text) { return text.find_first_not_of(kDigits) == text.npos; }

// The dot before "jpg", or before "npy.gz".
size_t dot_before_ending(std::string_view name) {
  const size_t last = name.rfind('.');
  const bool is_wrapped = name.ends_with(".gz") && name.find('.') < last;
  return is_wrapped ? name.rfind('.', last - 1) : last;
}

// The members' names, cut into keys and features in one way.
class TarGrouping {
 public:
  TarGrouping(std::span<const std::string> paths, TarKeys keys) {
    for (const std::string& path : paths) {
      const std::string_view name = name_part(path);
      const size_t dot = end_of_key(name, keys);
      if (dot == name.npos) continue;
      const std::string key = path.substr(0, path.size() - name.size() + dot);
      const std::string& feature = samples_[key].emplace_back(lower_case(name.substr(dot + 1)));
      if (has_inner_dot(feature)) keys_by_infix_[infix_of(feature)].insert(key);
    }
  }

  bool has_feature(std::string_view wanted) const {
    const bool is_prefix = wanted.ends_with('*');
    if (is_prefix) wanted.remove_suffix(1);
    return std::ranges::any_of(samples_, [&](const auto& sample) {
      return std::ranges::any_of(sample.second, [&](const std::string& feature) {
        return is_prefix ? feature.starts_with(wanted) : feature == wanted;
      });
    });
  }

  // Whether most infixes, such as "left" in "left.jpg", name a part of a sample and not a sample.
  bool is_plausible() const {
    int64_t balance = 0;
    for (const auto& [key, features] : samples_) {
      for (const std::string& feature : features) {
        if (!has_inner_dot(feature)) continue;
        balance += names_a_part(infix_of(feature), name_part(key), features) ? 1 : -1;
      }
    }
    return balance >= 0;
  }

 private:
  static std::string infix_of(const std::string& feature) {
    return feature.substr(0, dot_before_ending(feature));
  }

  static bool have_different_endings(const std::vector<std::string>& features) {
    std::set<std::string> endings;
    for (const std::string& each : features)
      endings.insert(each.substr(dot_before_ending(each) + 1));
    return endings.size() == features.size();
  }

  bool names_a_part(const std::string& infix, std::string_view stem,
                    const std::vector<std::string>& siblings) const {
    const bool is_numbering = has_digit(infix.substr(0, 1));
    // 0001.cls shows that "0001" is a key. cat.jpg beside cat.1.jpg may be just another cat.
    const bool has_plain_sibling = std::ranges::any_of(siblings, [&](const std::string& each) {
      return !has_inner_dot(each) && (!is_numbering || is_all_digits(stem) ||
                                      std::ranges::count(image_extensions(), each) == 0);
    });
    if (has_plain_sibling) return true;
    if (samples_.size() == 1) {
      if (has_digit(infix)) return !is_numbering && is_all_digits(stem);
      return has_digit(stem) || have_different_endings(siblings);
    }
    if (keys_by_infix_.at(infix).size() == 1) return false;
    const bool has_more_samples_than_parts = samples_.size() > keys_by_infix_.size();
    if (is_numbering) return is_all_digits(stem) && has_more_samples_than_parts;
    return !has_digit(infix) || has_digit(stem) || has_more_samples_than_parts;
  }

  std::map<std::string, std::vector<std::string>> samples_;
  std::map<std::string, std::set<std::string>> keys_by_infix_;
};

}  // namespace

size_t end_of_key(std::string_view name, TarKeys keys) {
  const size_t first = name.find('.');
  if (keys == TarKeys::first_dot || first == name.npos) return first;
  const size_t last = dot_before_ending(name);
  if (keys == TarKeys::last_dot) return last;
  const size_t digit = name.find_last_of(kDigits, last);
  return digit == name.npos ? first : name.find('.', digit);
}

bool has_inner_dot(std::string_view feature) {
  if (feature.ends_with(".gz")) feature.remove_suffix(3);
  return feature.find('.') != feature.npos;
}

TarKeys choose_tar_keys(std::span<const std::string> paths, std::span<const std::string> wanted) {
  TarKeys best = TarKeys::first_dot;
  std::pair<int64_t, bool> best_score{-1, false};
  for (const TarKeys keys : {TarKeys::first_dot, TarKeys::after_digits, TarKeys::last_dot}) {
    const TarGrouping grouping(paths, keys);
    // Only a feature with a dot can ask for a grouping: "jpg" and "cls" fit wrong ones too.
    const std::pair<int64_t, bool> score{
        std::ranges::count_if(wanted,
                              [&](const std::string& feature) {
                                return has_inner_dot(feature) && grouping.has_feature(feature);
                              }),
        grouping.is_plausible()};
    if (score <= best_score) continue;
    best = keys;
    best_score = score;
  }
  return best;
}

}  // namespace stoker
