// A folder that TensorFlow Datasets prepared: its versions, splits and class names.
#include <algorithm>
#include <sstream>

#include "base/fail.h"
#include "base/text.h"
#include "record/catalog/catalog.h"
#include "record/catalog/manifest.h"
#include "record/catalog/tfds_features.h"
#include "storage/patterns.h"

namespace stoker {
namespace {

constexpr std::string_view kTfdsInfo = "dataset_info.json";

std::string text_or(const Value& value, const char* fallback) {
  return value.text() != nullptr ? *value.text() : fallback;
}

std::vector<int64_t> version_numbers(std::string_view folder) {
  std::istringstream parts{std::string(name_part(folder.substr(0, folder.size() - 1)))};
  std::vector<int64_t> numbers;
  for (int64_t number = 0; parts >> number; parts.ignore()) numbers.push_back(number);
  return numbers;
}

std::optional<std::string> newest_version_below(const Storage& storage, const std::string& folder) {
  if (folder.starts_with("http://") || folder.starts_with("https://")) return std::nullopt;
  std::optional<std::string> newest;
  for (const FileEntry& info :
       storage.match(join_path(escape_wildcards(folder), join_path("[0-9]*", kTfdsInfo)))) {
    const std::string_view version = folder_part(info.path);
    if (!newest || version_numbers(version) > version_numbers(*newest)) newest = version;
  }
  return newest;
}

Value choose_split(const Value& info, const std::string& path,
                   const std::optional<std::string>& wanted) {
  const List splits = info["splits"].is_null() ? List() : items_of(info["splits"]);
  if (!wanted && splits.size() == 1) return splits.front();
  const std::string name = wanted.value_or("train");
  std::vector<std::string> known;
  for (const Value& split : splits) {
    known.push_back(text_or(split["name"], ""));
    if (known.back() == name) return split;
  }
  fail(ErrorKind::argument, "{}: there is no split '{}'; choose split= from {}.{}", path, name,
       join(known),
       name.find('[') != std::string::npos ? " For a part of one, use .split() or .take()."
                                           : suggestion(name, known));
}

std::string shard_name(const Value& info, const Value& split, size_t number, size_t count) {
  std::string name =
      text_or(split["filepathTemplate"], "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}");
  const auto fill_in = [&](std::string_view field, const std::string& value) {
    for (size_t at = 0; (at = name.find(field, at)) != std::string::npos; at += value.size()) {
      name.replace(at, field.size(), value);
    }
  };
  const size_t width = std::max<size_t>(std::to_string(count).size(), 5);
  fill_in("{SHARD_X_OF_Y}", "{SHARD_INDEX}-of-{NUM_SHARDS}");
  fill_in("{SHARD_INDEX}", fmt::format("{:0{}}", number, width));
  fill_in("{NUM_SHARDS}", fmt::format("{:0{}}", count, width));
  fill_in("{FILEFORMAT}", "tfrecord");
  fill_in("{SPLIT}", text_or(split["name"], ""));
  fill_in("{DATASET}", text_or(info["name"], ""));
  return name;
}

std::vector<std::string> read_class_names(const Storage& storage, const std::string& path) {
  constexpr std::string_view kBlank = " \t\r";
  std::istringstream lines(storage.read_if_present(path).value_or(""));
  std::vector<std::string> classes;
  for (std::string line; std::getline(lines, line);) {
    line.erase(line.find_last_not_of(kBlank) + 1);
    if (!line.empty()) classes.push_back(line.substr(line.find_first_not_of(kBlank)));
  }
  return classes;
}

std::vector<FieldRequest> read_tfds_features(const Storage& storage, const std::string& folder) {
  const std::string path = join_path(folder, "features.json");
  const Value stored = read_json_if_present(storage, path).value_or(Value());
  auto features = naming_errors(path, [&] { return describe_tfds_features(stored); });
  std::vector<FieldRequest> requests;
  for (TfdsFeature& feature : features) {
    FieldRequest& request = requests.emplace_back(std::move(feature.request));
    if (feature.names_file.empty()) continue;
    request.classes = read_class_names(storage, join_path(folder, feature.names_file));
  }
  return requests;
}

}  // namespace

std::optional<Catalog> read_tfds_folder(const Storage& storage, const std::string& folder,
                                        const std::optional<std::string>& split_name) {
  const std::string path = join_path(folder, kTfdsInfo);
  const std::optional<Value> info = read_json_if_present(storage, path);
  if (!info) {
    const std::optional<std::string> version = newest_version_below(storage, folder);
    return version ? read_tfds_folder(storage, *version, split_name) : std::nullopt;
  }
  if (const std::string format = text_or((*info)["fileFormat"], "tfrecord"); format != "tfrecord") {
    fail(ErrorKind::argument, "{}: its files are {}; prepare it with file_format='tfrecord'.", path,
         format);
  }
  const Value split = choose_split(*info, path, split_name);
  const std::vector<int64_t> counts = tfds_numbers(split["shardLengths"]);
  if (counts.empty() || *std::ranges::min_element(counts) < 0) {
    fail(ErrorKind::decode, "{}: the split has no valid 'shardLengths'.", path);
  }
  std::vector<std::string> paths;
  for (size_t i = 0; i < counts.size(); ++i) {
    paths.push_back(join_path(folder, shard_name(*info, split, i, counts.size())));
  }
  Catalog catalog;
  for (FileEntry& file : require_files(storage, paths)) {
    catalog.shards.push_back({std::move(file), counts[catalog.shards.size()]});
  }
  catalog.described = read_tfds_features(storage, folder);
  return catalog;
}

}  // namespace stoker
