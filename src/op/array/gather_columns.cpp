#include <algorithm>

#include "kernel/columns.h"
#include "op/array/reals.h"

namespace stoker {
namespace {

// Every group takes its columns from this many bytes of rows before the next rows are read.
constexpr int64_t kColumnBlockBytes = 16 << 10;

struct GatherColumns {
  Value groups;
  std::optional<std::string> field_name;
  std::string prefix;

  struct Group {
    std::string name;
    ColumnPicker picker;
    int64_t last_column;
    size_t field = 0;
  };
  size_t field = 0;
  std::vector<Group> bound;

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
      const auto [least, last] = std::minmax_element(columns.begin(), columns.end());
      if (*least < 0) {
        fail(ErrorKind::argument, "GatherColumns: '{}' has column {}; they count from 0.", name,
             *least);
      }
      parsed.push_back({prefix + name, ColumnPicker(columns), *last});
    }
    return parsed;
  }

  void check() const { parse_groups(); }

  void bind(Schema& schema) {
    std::vector<std::string> names;
    if (field_name) names.push_back(*field_name);
    field = array_fields(schema, names, "GatherColumns").front();
    bound = parse_groups();
    for (Group& group : bound) {
      FieldSpec spec = schema.fields[field];
      spec.name = group.name;
      spec.selected = true;
      group.field = schema.add(spec, "GatherColumns");
    }
    schema.fields[field].selected = false;
  }

  void apply(Rng& /*rng*/, Sample& sample) const {
    const Tensor& in = sample.fields[field].tensor;
    const int64_t width = in.shape.rank() > 0 ? in.shape[in.shape.rank() - 1] : 0;
    int64_t narrowest = width;
    for (const Group& group : bound) {
      if (group.last_column >= width) {
        fail(ErrorKind::shape,
             "GatherColumns: column {} of '{}' is out of range: '{}' has {} columns.",
             group.last_column, group.name, sample.schema->fields[field].name, width);
      }
      Shape shape = in.shape;
      shape[shape.rank() - 1] = group.picker.size();
      sample.fields[group.field].tensor = sample.new_tensor(group.field, in.dtype, shape);
      narrowest = std::min(narrowest, group.picker.size());
    }
    const auto element_bytes = static_cast<int64_t>(size_of(in.dtype));
    const int64_t rows = in.shape.elements() / width;
    const int64_t block = std::max<int64_t>(kColumnBlockBytes / (width * element_bytes) / 4 * 4, 4);
    // The last rows leave no room to overrun into.
    const int64_t exact_rows =
        (int64_t{ColumnPicker::kOverrun} - 1) / (narrowest * element_bytes) + 1;
    const int64_t loose_rows = std::max<int64_t>(rows - exact_rows, 0);
    for (int64_t first = 0; first < loose_rows; first += block) {
      pick_rows(sample, first, std::min(block, loose_rows - first), true);
    }
    pick_rows(sample, loose_rows, rows - loose_rows, false);
  }

  void pick_rows(Sample& sample, int64_t first, int64_t count, bool may_overrun) const {
    const Tensor& in = sample.fields[field].tensor;
    const int64_t width = in.shape[in.shape.rank() - 1];
    const size_t bytes = size_of(in.dtype);
    for (const Group& group : bound) {
      std::byte* out = sample.fields[group.field].tensor.data + first * group.picker.size() * bytes;
      group.picker.pick(in.data + first * width * bytes, width, count, bytes, out, may_overrun);
    }
  }
};

STOKER_OP(GatherColumns);

}  // namespace
}  // namespace stoker
