#include "tools/inspection.h"

#include <algorithm>
#include <atomic>

#include "base/elements.h"
#include "base/fail.h"
#include "base/hash.h"
#include "base/random.h"
#include "source/scan.h"
#include "tools/single_image.h"

namespace stoker {
namespace {

uint64_t digest_of(const Tensor& values, uint64_t digest) {
  digest = make_key(digest, static_cast<int>(values.dtype), values.shape.rank());
  for (const int64_t extent : values.shape) digest = make_key(digest, extent);
  if (values.data == nullptr) return digest;
  return hash_text(values.text(), digest);
}

uint64_t digest_of(const Program& program, uint64_t digest) {
  for (const Instruction& instruction : program.instructions()) {
    digest = make_key(digest, instruction.primitive.index(), instruction.output.size.width,
                      instruction.output.size.height);
    if (const auto* turn = std::get_if<Orient>(&instruction.primitive)) {
      digest = make_key(digest, turn->flip_x, turn->flip_y, turn->transpose);
    }
  }
  return digest;
}

// Whether the source has planned work that its files or pixels would not get by themselves.
bool needs_rendering(const Field& field, const FieldSpec& spec) {
  if (field.deferred && field.files().empty()) return true;
  if (!field.program) return false;
  if (field.program->layout() == Layout::nchw) return true;
  if (!field.deferred) return !field.program->empty();
  return digest_of(*field.program, 0) != digest_of(field.deferred->open(spec.decode), 0);
}

struct Findings {
  uint64_t digest = 0;
  Size size;
  std::optional<int64_t> label;
  std::string error;
};

// The field of kind label, or else one that has class names and no row for each object.
std::optional<size_t> label_field(const Schema& schema) {
  std::optional<size_t> named;
  for (size_t i = 0; i < schema.fields.size(); ++i) {
    const FieldSpec& spec = schema.fields[i];
    if (spec.per_object == true) continue;
    if (spec.kind == FieldKind::label) return i;
    if (!named && spec.kind == FieldKind::array && !spec.classes.empty()) named = i;
  }
  return named;
}

// The field that has class names and a row for each object.
std::optional<size_t> object_label_field(const Schema& schema) {
  for (size_t i = 0; i < schema.fields.size(); ++i) {
    const FieldSpec& spec = schema.fields[i];
    if (spec.per_object == true && !spec.classes.empty()) return i;
  }
  return std::nullopt;
}

void count_objects(const Tensor& labels, std::vector<std::atomic<int64_t>>& counts) {
  for (int64_t i = 0; labels.data != nullptr && i < labels.shape.elements(); ++i) {
    const Value label = element_at(labels, i);
    const int64_t* number = label.integer();
    if (number != nullptr && *number >= 0 && *number < std::ssize(counts)) ++counts[*number];
  }
}

void inspect_sample(const Source& source, const Sample& sample, std::optional<size_t> labels,
                    Findings& found) {
  const std::vector<FieldSpec>& specs = source.schema().fields;
  const bool has_pixels =
      std::ranges::any_of(specs, [](const FieldSpec& spec) { return spec.is_image(); });
  for (size_t i = 0; i < specs.size(); ++i) {
    const Field& field = sample.fields[i];
    const Tensor values =
        field.deferred ? decode_frames(field.deferred, source.locate(sample.index), specs[i].decode)
                       : field.tensor;
    if (i == labels) {
      const Value label =
          field.tensor.shape.elements() == 1 ? element_at(field.tensor, 0) : Value();
      if (label.integer() != nullptr) found.label = *label.integer();
    } else if (specs[i].is_image() || !has_pixels) {
      found.digest = digest_of(values, found.digest);
    }
    if (specs[i].kind == FieldKind::image && found.size.area() == 0) {
      found.size = frame_view({values}, FieldKind::image, 0).size;
    }
  }
}

}  // namespace

Dict inspect_samples(const Source& source, std::span<const int64_t> indices, int threads,
                     std::optional<size_t> unread) {
  const int64_t count = std::ssize(indices);
  std::vector<Findings> all(indices.size());
  const std::optional<size_t> labels = label_field(source.schema());
  const std::optional<size_t> object_labels = object_label_field(source.schema());
  std::vector<std::atomic<int64_t>> objects(
      object_labels && !labels ? source.schema().fields[*object_labels].classes.size() : 0);
  std::vector<bool> wanted(source.schema().fields.size(), true);
  if (unread) wanted[*unread] = false;
  scan(source, indices, {"Checking samples", wanted, threads}, [&](ScanPart& part) {
    while (part.next()) {
      try {
        const Sample& sample = part.read();
        inspect_sample(source, sample, labels, all[part.row()]);
        if (object_labels) count_objects(sample.fields[*object_labels].tensor, objects);
      } catch (const Error& error) {
        if (error.kind() >= ErrorKind::usage) throw;  // no fault of the sample's
        all[part.row()].error = error.what();
      }
    }
  });

  const auto column = [&](const auto& value_of) {
    return int64_column(count, [&](int64_t row) { return value_of(all[row]); });
  };
  List errors;
  for (int64_t row = 0; row < count; ++row) {
    if (!all[row].error.empty()) errors.emplace_back(List{row, all[row].error});
  }
  const auto& classes =
      (labels ? source.schema().fields[*labels].classes : source.schema().classes()).list();
  return {
      {"classes", List(classes.begin(), classes.end())},
      {"digest", column([](const Findings& each) { return static_cast<int64_t>(each.digest); })},
      {"width", column([](const Findings& each) { return each.size.width; })},
      {"height", column([](const Findings& each) { return each.size.height; })},
      {"label", column([](const Findings& each) { return each.label.value_or(-1); })},
      {"is_unlabelled", column([](const Findings& each) { return each.label.value_or(0) < 0; })},
      {"objects", int64_column(std::ssize(objects), [&](int64_t i) { return objects[i].load(); })},
      {"errors", errors}};
}

Dict read_as_stored(const Source& source, int64_t index, BufferPool& buffers) {
  const std::vector<FieldSpec>& specs = source.schema().fields;
  const std::vector<bool> all_fields(specs.size(), true);
  Sample sample;
  sample.start(source.schema(), index);
  source.reader({buffers, all_fields})->read(sample);
  Dict fields;
  uint64_t digest = 0;
  for (size_t i = 0; i < specs.size(); ++i) {
    const FieldSpec& spec = specs[i];
    const Tensor& values = sample.fields[i].tensor;
    digest = digest_of(values, digest);
    List files;
    for (const ImageFile& file : sample.fields[i].files()) {
      naming_errors([&] { return source.locate(index); },
                    [&] { probe(file.bytes.bytes(), spec.decode.max_pixels); });
      files.emplace_back(file.bytes);
      digest = digest_of(file.bytes, digest);
    }
    if (needs_rendering(sample.fields[i], spec)) {
      digest = digest_of(sample.program(i), digest);
      continue;
    }
    if (!files.empty()) {
      fields.emplace_back(spec.name, files);
    } else if (spec.kind == FieldKind::text) {
      fields.emplace_back(spec.name, std::string(values.text()));
    } else {
      fields.emplace_back(spec.name, Tensor::copy_of(values.dtype, values.shape, values.data));
    }
  }
  return {{"values", fields}, {"digest", static_cast<int64_t>(digest)}};
}

}  // namespace stoker
