#include "record/catalog/manifest.h"

#include <algorithm>

#include "base/lists.h"
#include "base/stored_format.h"
#include "record/format/wire.h"
#include "record/shard/shard_set.h"
#include "storage/file.h"
#include "storage/patterns.h"

namespace stoker {
namespace {

constexpr StoredFormat kManifestFormat{"stoker-shards", 2};

Manifest manifest_from(const Value& stored) {
  const int64_t version = kManifestFormat.version_of(stored);
  Manifest manifest;
  bool is_sound = Argument<std::string>::parse(stored["shard_format"], manifest.shard_format) &&
                  Argument<std::vector<std::string>>::parse(stored["classes"], manifest.classes);
  for (const Value& field : stored["fields"].is_null() ? List() : items_of(stored["fields"])) {
    Dict entry = field.dict() != nullptr ? *field.dict() : Dict();
    entry.emplace_back("version", version);
    manifest.fields.emplace_back(std::move(entry));
  }
  for (const Value& shard : items_of(stored["shards"])) {
    Manifest::Entry entry;
    is_sound &= Argument<std::string>::parse(shard["name"], entry.name) &&
                Argument<int64_t>::parse(shard["records"], entry.records) &&
                Argument<int64_t>::parse(shard["bytes"], entry.bytes) && entry.records >= 0;
    manifest.shards.push_back(std::move(entry));
  }
  if (!is_sound) {
    fail(ErrorKind::decode,
         "it needs 'shard_format', 'classes', and 'shards' with 'name', 'records' and 'bytes'.");
  }
  return manifest;
}

void attach_indexes(Manifest& manifest, std::string_view stored) {
  try {
    WireReader reader(as_file_bytes(stored));
    for (Manifest::Entry& shard : manifest.shards) {
      const bool has_its_name = as_text(reader.delimited()) == shard.name;
      std::optional<ShardIndex> index = ShardIndex::parse(reader.delimited());
      if (has_its_name && index && index->size == shard.bytes && !index->is_compressed &&
          index->records() == shard.records) {
        shard.index = std::move(index);
      }
    }
  } catch (const Error&) {
    // The other shards are scanned.
  }
}

}  // namespace

std::optional<Value> read_json_if_present(const Storage& storage, const std::string& path) {
  const std::optional<std::string> text = storage.read_if_present(path);
  if (!text) return std::nullopt;
  return naming_errors(path, [&] { return Value::from_json(*text); });
}

std::optional<Manifest> read_manifest(const Storage& storage, std::string_view folder) {
  const std::string path = join_path(folder, kManifestName);
  const std::optional<Value> stored = read_json_if_present(storage, path);
  if (!stored) return std::nullopt;
  Manifest manifest = naming_errors(path, [&] { return manifest_from(*stored); });
  attach_indexes(manifest,
                 storage.read_if_present(join_path(folder, kManifestIndexName)).value_or(""));
  return manifest;
}

void write_manifest(const ShardFormat& format, const std::string& folder,
                    const std::vector<std::string>& names, const std::vector<std::string>& classes,
                    const List& fields) {
  const StoragePointer storage = open_storage(folder);
  auto paths = mapped(names, [&](const std::string& name) { return join_path(folder, name); });
  ShardList list;
  for (FileEntry& file : require_files(*storage, paths)) list.push_back({std::move(file)});
  const ShardSet shards(format, storage, std::move(list));

  List entries;
  std::string indexes;
  for (size_t i = 0; i < names.size(); ++i) {
    const Shard& shard = shards.shard(i);
    entries.emplace_back(
        Dict{{"name", names[i]}, {"records", shard.size()}, {"bytes", shard.file().size}});
    append_delimited(indexes, names[i]);
    ShardIndex index = shard.index();
    index.survey.reset();  // The fields say more.
    append_delimited(indexes, index.serialise());
  }
  const Value manifest = kManifestFormat.stamp({{"shard_format", format.name},
                                                {"records", shards.size()},
                                                {"classes", List(classes.begin(), classes.end())},
                                                {"fields", fields},
                                                {"shards", entries}});
  write_atomically(join_path(folder, kManifestIndexName), as_file_bytes(indexes), 0666);
  write_atomically(join_path(folder, kManifestName), as_file_bytes(manifest.to_json() + "\n"),
                   0666);
}

}  // namespace stoker
