// Stretches of sequences, each inside one sequence, with what follows as their target.
#include <algorithm>
#include <cstring>

#include "base/fail.h"
#include "base/random.h"
#include "base/text.h"
#include "source/array/array_view.h"
#include "source/source.h"

namespace stoker {
namespace {

struct Sequence : StridedArray {
  std::shared_ptr<const FetchedRows> fetched;  // If this is set, there is no data in memory.
};

// The rows that a field takes from each sequence, counted from the window's start.
struct Stretch {
  std::vector<Sequence> sequences;
  int64_t offset = 0;
  std::optional<int64_t> count;  // null for one row, which has no axis of time
  int64_t step = 1;

  int64_t reach() const { return offset + (count.value_or(1) - 1) * step + 1; }

  RowType type() const {
    const Shape row = sequences.front().shape.without_leading();
    return {sequences.front().dtype, count ? row.with_leading(*count) : row};
  }
};

std::string name_of_sequence(const Value& given, size_t number) {
  const std::string* file = given["file"].text();
  if (file == nullptr) return fmt::format("sequence {}", number);
  const std::string* member = given["member"].text();
  return printable_address(*file) + (member != nullptr ? ": " + *member : "");
}

std::vector<Sequence> borrow_sequences(const std::vector<Value>& given, ArrayOpener& opener) {
  std::vector<Sequence> sequences;
  std::vector<std::string> columns;
  for (size_t i = 0; i < given.size(); ++i) {
    const ArrayView view = opener.borrow(given[i], false);
    const std::string name = name_of_sequence(given[i], i);
    if (view.items || view.values.shape.rank() == 0) {
      fail(ErrorKind::shape, "windows: {} is not an array of numbers with a row for each step.",
           name);
    }
    const StridedArray& sequence = sequences.emplace_back(Sequence{view.values, view.fetched});
    const StridedArray& first = sequences.front();
    if (sequence.dtype != first.dtype ||
        sequence.shape.without_leading() != first.shape.without_leading()) {
      fail(ErrorKind::shape, "windows: {} is {} {}, but {} is {} {}; only the lengths may differ.",
           name, name_of(sequence.dtype), sequence.shape.to_string(),
           name_of_sequence(given.front(), 0), name_of(first.dtype), first.shape.to_string());
    }
    if (columns.empty()) columns = view.columns;
    if (!view.columns.empty() && view.columns != columns) {
      fail(ErrorKind::shape,
           "windows: the columns of {} are {}, but those before it are {}. Pass columns= to read "
           "them by name.",
           name, join(view.columns), join(columns));
    }
  }
  return sequences;
}

class Windows final : public SimpleSource {
 public:
  struct Arguments {
    std::vector<Value> sequences;
    int length = 1;
    int stride = 1;
    int dilation = 1;
    std::optional<int> target_offset;
    std::optional<int> horizon;
    std::optional<std::vector<Value>> targets;
    Value labels;
    StorageOptions storage;

    void declare(Parameters& parameters) {
      parameters.required("sequences", sequences, "Arrays with a row for each step.");
      parameters.required("length", length, "Rows in a window.", at_least(1));
      parameters.optional("stride", stride, "From a window's start to the next's.", at_least(1));
      parameters.optional("dilation", dilation, "From a window's row to its next.", at_least(1));
      parameters.optional("target_offset", target_offset,
                          "From the window's start to the target's; None follows the window.",
                          at_least(0));
      parameters.optional("horizon", horizon, "Rows in the target; None is `length`.", at_least(1));
      parameters.optional("targets", targets, "Arrays that the targets come from instead.");
      parameters.optional("labels", labels, "One for each sequence.");
      storage.declare(parameters);
    }
  };

  explicit Windows(const Arguments& arguments) : stride_(arguments.stride) {
    if (arguments.sequences.empty()) fail(ErrorKind::argument, "windows: there are 0 sequences.");
    ArrayOpener opener(arguments.storage);
    stretches_.push_back(
        {borrow_sequences(arguments.sequences, opener), 0, arguments.length, arguments.dilation});
    schema_.fields.push_back({"window"});
    if (arguments.targets || arguments.target_offset || arguments.horizon) {
      add_target(arguments, opener);
    }
    if (!arguments.labels.is_null()) add_labels(arguments, opener);
    access_ = opener.access();
    schema_.fields.push_back({.name = "sequence", .kind = FieldKind::label, .selected = false});
    schema_.fields.push_back({.name = "start", .kind = FieldKind::label, .selected = false});
    for (size_t i = 0; i < arguments.sequences.size(); ++i) {
      names_.push_back(name_of_sequence(arguments.sequences[i], i));
    }
    count_windows();
    for (size_t field = 0; field < schema_.fields.size(); ++field) {
      const RowType type = type_of(field);
      schema_.fields[field].type = {type.dtype, type.shape};
    }
  }

  int64_t size() const override { return firsts_.back(); }
  Access access() const override { return access_; }
  bool calls_host() const override { return access_ == Access::remote; }

  uint64_t fingerprint() const override { return fingerprint_; }

  std::string name(int64_t index) const override {
    const Place place = place_of(index);
    return fmt::format("{}, from row {}", names_[place.sequence], place.start);
  }

  void read(Sample& sample, const ReadContext& context) const override {
    const Place place = place_of(sample.index);
    for (size_t field = 0; field < schema_.fields.size(); ++field) {
      if (!context.wanted[field]) continue;
      if (field < stretches_.size()) {
        sample.fields[field].tensor = read_stretch(stretches_[field], place, context.buffers);
      } else if (is_label(field)) {
        sample.fields[field].tensor = labels_->row(static_cast<int64_t>(place.sequence));
      } else {
        sample.fields[field].set_integer(number_of(field, place));
      }
    }
  }

  std::optional<Tensor> column(size_t field) const override {
    if (field < stretches_.size()) return std::nullopt;
    const RowType type = type_of(field);
    const Tensor values = Tensor::allocate(type.dtype, type.shape.with_leading(size()));
    const size_t row_bytes = values.size_in_bytes() / static_cast<size_t>(size());
    for (int64_t i = 0; i < size(); ++i)
      write_small(field, place_of(i), values.data + i * row_bytes);
    return values;
  }

  std::optional<RowType> row_type(size_t field) const override {
    return access_ == Access::memory ? std::optional(type_of(field)) : std::nullopt;
  }

  void gather(size_t field, std::span<const int64_t> indices, std::byte* rows) const override {
    const RowType type = type_of(field);
    const size_t row_bytes = static_cast<size_t>(type.shape.elements()) * size_of(type.dtype);
    for (const int64_t index : indices) {
      const Place place = place_of(index);
      if (field < stretches_.size()) {
        const Stretch& stretch = stretches_[field];
        const StridedArray& sequence = stretch.sequences[place.sequence];
        sequence.copy_rows(place.start + stretch.offset, stretch.count.value_or(1), stretch.step,
                           rows);
      } else {
        write_small(field, place, rows);
      }
      rows += row_bytes;
    }
  }

 private:
  struct Place {
    size_t sequence;
    int64_t start;
  };

  RowType type_of(size_t field) const {
    if (field < stretches_.size()) return stretches_[field].type();
    if (is_label(field)) return RowType{labels_->dtype, labels_->shape.without_leading()};
    return RowType{DType::int64, {}};
  }

  void add_target(const Arguments& arguments, ArrayOpener& opener) {
    const std::vector<Sequence>& inputs = stretches_.front().sequences;
    Stretch target{arguments.targets ? borrow_sequences(*arguments.targets, opener) : inputs};
    if (target.sequences.size() != inputs.size()) {
      fail(ErrorKind::shape, "windows: there are {} sequences, but {} arrays of targets.",
           inputs.size(), target.sequences.size());
    }
    if (arguments.target_offset || arguments.horizon) {
      target.offset = int64_t{arguments.length} * arguments.dilation;
      if (arguments.target_offset) target.offset = *arguments.target_offset;
      target.count = arguments.horizon.value_or(arguments.length);
      target.step = arguments.dilation;
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int64_t rows = inputs[i].rows();
      const int64_t given = target.sequences[i].rows();
      const int64_t least = target.count ? rows : rows - stretches_.front().reach() + 1;
      if (given >= least && (given == rows || !target.count)) continue;
      fail(ErrorKind::shape, "windows: {} has {} rows and needs {} targets, but has {}.",
           name_of_sequence(arguments.sequences[i], i), with_commas(rows), with_commas(least),
           with_commas(given));
    }
    schema_.fields.push_back({"target", target.count ? FieldKind::array : FieldKind::label});
    stretches_.push_back(std::move(target));
  }

  void add_labels(const Arguments& arguments, ArrayOpener& opener) {
    const ArrayView view = opener.borrow(arguments.labels, true);
    const Shape& shape = view.values.shape;
    if (view.items || view.fetched || shape.rank() == 0 ||
        shape[0] != std::ssize(arguments.sequences)) {
      fail(ErrorKind::shape, "windows: there are {} sequences, but the labels have shape {}.",
           arguments.sequences.size(), shape.to_string());
    }
    labels_ = view.values;
    schema_.fields.push_back({.name = "label", .kind = FieldKind::label, .classes = view.classes});
  }

  void count_windows() {
    const int64_t reach = std::max(stretches_.front().reach(), stretches_.back().reach());
    int64_t longest = 0;
    fingerprint_ = make_key(reach, stride_);
    for (const Sequence& sequence : stretches_.front().sequences) {
      const int64_t spare = sequence.rows() - reach;
      firsts_.push_back(firsts_.back() + (spare < 0 ? 0 : spare / stride_ + 1));
      longest = std::max(longest, sequence.rows());
      fingerprint_ = sequence.fetched ? sequence.fetched->fingerprint(fingerprint_)
                                      : sequence.fingerprint(fingerprint_);
    }
    if (size() > 0) return;
    fail(ErrorKind::argument,
         "windows: a window of length {}{} spans {} rows, but the longest of the {} sequences has "
         "{}.",
         *stretches_.front().count, reach > stretches_.front().reach() ? " with its target" : "",
         with_commas(reach), with_commas(std::ssize(names_)), with_commas(longest));
  }

  Place place_of(int64_t index) const {
    const auto first = std::ranges::upper_bound(firsts_, index) - 1;
    return {static_cast<size_t>(first - firsts_.begin()), (index - *first) * stride_};
  }

  static Tensor read_stretch(const Stretch& stretch, Place place, BufferPool& buffers) {
    const Sequence& sequence = stretch.sequences[place.sequence];
    const int64_t first = place.start + stretch.offset;
    if (sequence.fetched) {
      Tensor rows = sequence.fetched->rows(first, stretch.count.value_or(1), stretch.step);
      rows.shape = stretch.type().shape;
      return rows;
    }
    if (!stretch.count) return sequence.row(first);
    if (const auto view = sequence.view(first, *stretch.count, stretch.step)) return *view;
    Tensor copy = buffers.lease(sequence.dtype, stretch.type().shape);
    sequence.copy_rows(first, *stretch.count, stretch.step, copy.data);
    return copy;
  }

  bool is_label(size_t field) const { return labels_ && field == stretches_.size(); }

  int64_t number_of(size_t field, Place place) const {
    return field + 1 == schema_.fields.size() ? place.start : static_cast<int64_t>(place.sequence);
  }

  // The label, the sequence's number or the start.
  void write_small(size_t field, Place place, std::byte* row) const {
    if (is_label(field)) return labels_->copy_rows(static_cast<int64_t>(place.sequence), 1, 1, row);
    const int64_t number = number_of(field, place);
    std::memcpy(row, &number, sizeof(number));
  }

  int64_t stride_;
  Access access_ = Access::memory;
  std::vector<Stretch> stretches_;  // the window's, and the target's if there is one
  std::optional<StridedArray> labels_;
  std::vector<std::string> names_;
  std::vector<int64_t> firsts_ = {0};  // the number of each sequence's first window
  uint64_t fingerprint_ = 0;
};

STOKER_SOURCE("windows", Windows);

}  // namespace
}  // namespace stoker
