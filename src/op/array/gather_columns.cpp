#include <algorithm>
#include <array>
#include <mutex>

#include "image/kernel/columns.h"
#include "op/array/reals.h"

namespace stoker {
namespace {

// Every group takes its columns from this many bytes of rows before the next rows are read.
constexpr int64_t kColumnBlockBytes = 64 << 10;

// Batches of samples this large leave the cache before they are used.
constexpr size_t kStreamedSampleBytes = 16 << 10;

// A picker for each group. They suit one width and type.
struct ColumnPickers {
  int64_t width;
  DType dtype;
  std::vector<ColumnPicker> by_group;

  bool suit(int64_t own_width, DType own_dtype) const {
    return width == own_width && dtype == own_dtype;
  }
};

struct LatestColumnPickers {
  std::mutex mutex;
  std::shared_ptr<const ColumnPickers> pickers;
};

struct GatherColumns {
  Value groups;
  std::optional<std::string> field_name;
  std::string prefix;

  struct Group {
    std::string name;
    std::vector<int64_t> columns;
    int64_t last_column;
    size_t field = 0;
  };
  size_t field = 0;
  std::vector<Group> bound;
  std::optional<ColumnPickers> declared;  // from the schema's type; these need no lock
  std::shared_ptr<LatestColumnPickers> latest;

  void declare(Parameters& parameters) {
    parameters.doc(
        "Gathers columns of an array into a new field for each named group.\n\n"
        "`group = in[..., indices]`. Groups may overlap and repeat columns. They take the array's "
        "place in the default batch.");
    parameters.required("groups", groups, "A dict of names and lists of column numbers.");
    parameters.optional("field", field_name, "By default the first field of arrays.");
    parameters.optional("prefix", prefix, "Is put before each group's name.");
  }

  std::vector<Group> parse_groups() const {
    if (groups.dict() == nullptr || groups.dict()->empty()) {
      fail(ErrorKind::argument,
           "GatherColumns: groups must be like {{'arm': [0, 1, 5], 'leg': range(6, 12)}}; got {}.",
           groups.to_string());
    }
    std::vector<Group> parsed;
    for (const auto& [name, given] : *groups.dict()) {
      std::vector<int64_t> columns;
      if (!Argument<std::vector<int64_t>>::parse(given, columns) || columns.empty()) {
        fail(ErrorKind::argument, "GatherColumns: '{}' must be a list or range of columns; got {}.",
             name, given.to_string());
      }
      const auto [least, last] = std::ranges::minmax_element(columns);
      if (*least < 0) {
        fail(ErrorKind::argument, "GatherColumns: '{}' has column {}; they count from 0.", name,
             *least);
      }
      parsed.push_back({prefix + name, columns, *last});
    }
    return parsed;
  }

  void check() const { parse_groups(); }

  void bind(Binding& binding) {
    Schema& schema = binding.schema;
    std::vector<std::string> names;
    if (field_name) names.push_back(*field_name);
    field = array_fields(binding, names).front();
    bound = parse_groups();
    latest = std::make_shared<LatestColumnPickers>();
    for (Group& group : bound) {
      FieldSpec spec = schema.fields[field];
      spec.name = group.name;
      spec.selected = true;
      spec.replaces = field;
      std::optional<Shape>& shape = spec.type.shape;
      if (shape && shape->rank() > 0) (*shape)[shape->rank() - 1] = std::ssize(group.columns);
      group.field = binding.add(spec);
    }
    schema.fields[field].selected = false;
    const FieldType& type = schema.fields[field].type;
    if (type.dtype &&
        std::ranges::max(bound, {}, &Group::last_column).last_column < type.extent(-1)) {
      declared = make_pickers(type.extent(-1), *type.dtype);
    }
  }

  ColumnPickers make_pickers(int64_t width, DType dtype) const {
    ColumnPickers made{width, dtype, {}};
    for (const Group& group : bound)
      made.by_group.emplace_back(group.columns, width, size_of(dtype));
    return made;
  }

  std::shared_ptr<const ColumnPickers> pickers_for(int64_t width, DType dtype) const {
    const std::lock_guard lock(latest->mutex);
    std::shared_ptr<const ColumnPickers>& kept = latest->pickers;
    if (kept && kept->suit(width, dtype)) return kept;
    return kept = std::make_shared<ColumnPickers>(make_pickers(width, dtype));
  }

  void apply(Sample& sample) const {
    const Tensor& in = sample.fields[field].tensor;
    const int64_t width = in.shape.rank() > 0 ? in.shape[in.shape.rank() - 1] : 0;
    size_t bytes_into_batch = 0;
    for (const Group& group : bound) {
      if (group.last_column >= width) {
        fail(ErrorKind::shape,
             "GatherColumns: column {} of '{}' is out of range: '{}' has {} columns.",
             group.last_column, group.name, sample.schema->fields[field].name, width);
      }
      Shape shape = in.shape;
      shape[shape.rank() - 1] = std::ssize(group.columns);
      Tensor& out = sample.fields[group.field].tensor;
      out = sample.new_tensor(group.field, in.dtype, shape);
      if (!out.owner) bytes_into_batch += out.size_in_bytes();
    }
    const bool bypass_cache = bytes_into_batch >= kStreamedSampleBytes;
    const bool is_declared = declared && declared->suit(width, in.dtype);
    const auto own = is_declared ? nullptr : pickers_for(width, in.dtype);
    const ColumnPickers& pickers = is_declared ? *declared : *own;
    const int64_t rows = in.shape.elements() / width;
    const int64_t row_bytes = width * static_cast<int64_t>(size_of(in.dtype));
    const int64_t block = std::max<int64_t>(kColumnBlockBytes / row_bytes, 1);
    for (int64_t first = 0; first < rows; first += block) {
      std::array<ColumnPicker::Output, ColumnPicker::kMostOutputs> outputs;
      for (size_t i = 0, count = 0; i < bound.size(); ++i) {
        outputs[count++] = {&pickers.by_group[i], sample.fields[bound[i].field].tensor.data};
        if (count < outputs.size() && i + 1 < bound.size()) continue;
        ColumnPicker::pick({in.data, rows, bypass_cache}, std::span(outputs).first(count), first,
                           std::min(first + block, rows));
        count = 0;
      }
    }
    if (bypass_cache) ColumnPicker::finish_writing();
  }
};

STOKER_OP(GatherColumns);

}  // namespace
}  // namespace stoker
