#include "pipeline/cache_identity.h"

#include <dlfcn.h>

#include <algorithm>
#include <bit>

#include "base/hash.h"
#include "base/lists.h"
#include "base/random.h"
#include "storage/file.h"

namespace stoker {
namespace {

// Results and the layout of blobs may change with any build, also between releases.
std::optional<uint64_t> hash_of_this_library() try {
  Dl_info library{};
  if (dladdr(reinterpret_cast<void*>(&cache_identity), &library) == 0) return std::nullopt;
  const File file(library.dli_fname);
  std::vector<uint8_t> piece;
  uint64_t hash = 0;
  for (int64_t at = 0; at < file.size(); at += std::ssize(piece)) {
    piece.resize(std::min<int64_t>(file.size() - at, 64 << 10));
    file.read(at, piece);
    hash = hash_text({reinterpret_cast<const char*>(piece.data()), piece.size()}, hash);
  }
  return hash;
} catch (const Error&) {
  return std::nullopt;
}

// Any step that is not listed here counts, so a new one cannot make a cache stale.
bool leaves_samples_alone(const Value& step) {
  const std::string* name = step["step"].text();
  return name != nullptr &&
         is_among(*name, {"balanced", "batch", "bucketed", "cache", "concat", "copies",
                          "epoch_order", "filter", "listed", "mix", "repeat", "sampled", "seed",
                          "shard", "shuffle", "split", "survey", "take", "weighted"});
}

class DescriptionHasher {
 public:
  uint64_t hash = 0;
  bool has_met_object = false;

  void add(const Value& value) {
    if (const Dict* entries = value.dict()) {
      if (!leaves_samples_alone(value)) add_entries(*entries);
    } else if (const List* items = value.list()) {
      mark('[');
      for (const Value& item : *items) add(item);
      mark(']');
    } else if (const Tensor* tensor = value.tensor()) {
      add(tensor->shape.to_string());
      hash = hash_text(tensor->text(), make_key(hash, tensor->dtype));
    } else if (const std::string* text = value.text()) {
      hash = hash_text(*text, hash);
    } else if (const int64_t* integer = value.integer()) {
      mark('i', *integer);
    } else if (const double* real = value.real()) {
      mark('r', std::bit_cast<uint64_t>(*real));
    } else {
      has_met_object |= value.handle() != nullptr;
      mark('?', value.flag() != nullptr ? 1 + static_cast<int>(*value.flag()) : 0);
    }
  }

 private:
  void mark(char kind, uint64_t bits = 0) { hash = make_key(hash, kind, bits); }

  void add_entries(const Dict& entries) {
    for (const auto& [name, value] : entries) {
      if (name == "storage_options" || name == "timeout") continue;  // Credentials expire.
      hash = hash_text(name, hash);
      add(value);
    }
    mark('}');
  }
};

}  // namespace

std::optional<uint64_t> cache_identity(const PipelineSpec& spec) {
  static const std::optional<uint64_t> library = hash_of_this_library();
  const Source& source = *spec.source;
  if (!library || spec.calls_user_code() || source.is_random() ||
      spec.any_op(&OpEffects::is_random)) {
    return std::nullopt;
  }
  // The count keeps apart the parts of a split, each of which has its own budget.
  DescriptionHasher hasher{make_key(*library, source.fingerprint(), source.size(),
                                    std::min(spec.order->size(), source.size()))};
  hasher.add(spec.step_descriptions);
  if (hasher.has_met_object) return std::nullopt;
  // An earlier cache() is among these. Ops are not fused across it, which may change the pixels.
  for (const BoundOp& op : spec.sample_ops) hasher.add(std::string(op.name()));
  // An object here only supplies samples, and the cache compares those.
  hasher.add(spec.source_description);
  hasher.add(source.cache_name());
  // These may come from files beside the data, such as a manifest or a sibling folder.
  for (const FieldSpec& field : spec.schema.fields) {
    const std::vector<std::string>& classes = field.classes.list();
    hasher.add(List{field.name, static_cast<int>(field.kind), arguments_of(field.decode),
                    List(classes.begin(), classes.end()), field.ignore.value_or(-1),
                    List(field.mirrored.begin(), field.mirrored.end())});
  }
  return hasher.hash;
}

}  // namespace stoker
