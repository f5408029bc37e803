#include "pipeline/metadata.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_map>

#include "base/elements.h"
#include "base/system/system.h"
#include "base/system/thread_context.h"
#include "base/text.h"
#include "pipeline/columns.h"
#include "source/scan.h"

namespace stoker {
namespace {

// Labels of shape (1,) are as common as those of shape ().
Value value_of_row(const Tensor& column, int64_t row) {
  const bool is_single = column.shape.rank() == 1 || column.shape.elements() == column.shape[0];
  return is_single ? element_at(column, row) : Value(column.row(row));
}

Value value_in(Sample& sample, const ColumnSpec& column) {
  const FieldSpec& spec = sample.schema->fields[column.field];
  const Field& field = sample.fields[column.field];
  const Tensor& tensor = field.tensor;
  if (column.origin == ColumnOrigin::field) {
    if (spec.is_string()) return std::string(tensor.text());
    if (tensor.shape.elements() == 1) return element_at(tensor, 0);
    return Tensor::copy_of(tensor.dtype, tensor.shape, tensor.data);
  }
  if (field.deferred) sample.program(column.field);
  const Shape shape = rendered_shape(field, spec.kind);
  if (column.origin == ColumnOrigin::count) return shape.rank() > 0 ? shape[0] : 1;
  return Tensor::copy_of(DType::int64, {shape.rank()}, shape.begin());
}

void read_values(const Source& source, const ColumnSpec& column, std::span<const int64_t> samples,
                 List& values) {
  ScanOptions options{fmt::format("reading each sample's {}", column.name),
                      std::vector<bool>(source.schema().fields.size()),
                      source.calls_host() ? 1 : default_thread_count()};
  options.wanted[column.field] = true;
  scan(source, samples, options, [&](ScanPart& part) {
    while (part.next()) {
      Sample& sample = part.read();
      naming_errors([&] { return source.locate(sample.index); },
                    [&] { values[sample.index] = value_in(sample, column); });
    }
  });
}

// Gives each distinct value a number. Small whole numbers, the usual labels, need no hashing.
class ValueNumbers {
 public:
  explicit ValueNumbers(size_t samples) : small_limit_(static_cast<int64_t>(samples) + 1024) {}

  // The number's place, which holds -1 for a new value; null for one that names no group.
  int64_t* find(const Value& value) {
    if (value.integer() != nullptr) return find_whole(*value.integer());
    if (value.flag() != nullptr) return find_whole(*value.flag() ? 1 : 0);
    if (value.text() != nullptr) return &texts_.try_emplace(*value.text(), -1).first->second;
    const double real = number_in(value);
    if (!std::isfinite(real)) return nullptr;
    if (real == std::floor(real) && std::abs(real) < 0x1p62) {
      return find_whole(static_cast<int64_t>(real));
    }
    return &reals_.try_emplace(real, -1).first->second;
  }

 private:
  int64_t* find_whole(int64_t whole) {
    if (whole < 0 || whole >= small_limit_) return &wholes_.try_emplace(whole, -1).first->second;
    const auto place = static_cast<size_t>(whole);
    if (place >= small_.size()) small_.resize(std::bit_ceil(place + 1), -1);
    return &small_[place];
  }

  int64_t small_limit_;
  std::vector<int64_t> small_;
  std::unordered_map<int64_t, int64_t> wholes_;
  std::unordered_map<double, int64_t> reals_;
  std::unordered_map<std::string, int64_t> texts_;
};

}  // namespace

std::vector<int64_t> distinct_samples(const PipelineSpec& spec, std::string_view owner) {
  const auto refuse = [&] {
    fail(ErrorKind::argument,
         "{} needs each sample once, so it must come before repeat(), balanced(), weighted(), "
         "bucketed(), aspect_buckets(), mix(), and any take() of batches.",
         owner);
  };
  if (spec.order_sets_batches || spec.steps || spec.order->size() == kEndless) {
    refuse();
  }
  std::vector<int64_t> samples = members_of(*spec.order);
  if (!std::ranges::is_sorted(samples)) std::ranges::sort(samples);
  if (std::ranges::adjacent_find(samples) != samples.end()) refuse();
  return samples;
}

Metadata::Metadata(const PipelineSpec& spec, const Value& given, std::span<const int64_t> samples,
                   std::string_view owner)
    : source_(*spec.source), samples_(samples), owner_(owner) {
  if (given.text() != nullptr) {
    use_column(spec, *given.text());
  } else {
    use_values(given);
  }
}

void Metadata::use_column(const PipelineSpec& spec, const std::string& name) {
  name_ = name;
  const Schema& schema = source_.schema();
  const ColumnSpec column = find_column(schema, name, owner_);
  if (column.origin == ColumnOrigin::index) {
    value_ = [samples = samples_](size_t member) { return samples[member]; };
    return;
  }
  if (column.origin == ColumnOrigin::path) {
    value_ = [&source = source_, samples = samples_](size_t i) { return source.name(samples[i]); };
    return;
  }
  const bool is_field = column.origin == ColumnOrigin::field;
  if (is_field ? schema.fields[column.field].is_raster()
               : column.origin != ColumnOrigin::count && column.origin != ColumnOrigin::shape) {
    fail(ErrorKind::argument, "{}: '{}' is not known before samples are loaded.", owner_, name);
  }
  if (std::optional<Tensor> known = is_field ? source_.column(column.field) : std::nullopt) {
    value_ = [values = *known, samples = samples_](size_t member) {
      return value_of_row(values, samples[member]);
    };
    return;
  }
  const std::lock_guard lock(spec.metadata->mutex);
  List& values = spec.metadata->columns[name];
  values.resize(static_cast<size_t>(source_.size()));
  std::vector<int64_t> unread;
  std::ranges::copy_if(samples_, std::back_inserter(unread),
                       [&](int64_t index) { return values[index].is_null(); });
  read_values(source_, column, unread, values);
  value_ = [&values, samples = samples_](size_t member) { return values[samples[member]]; };
}

void Metadata::use_values(const Value& values) {
  const Tensor* tensor = values.tensor();
  if (values.list() == nullptr && (tensor == nullptr || tensor->shape.rank() == 0)) {
    fail(ErrorKind::argument_type,
         "{}: expected a field's name or a value for each sample; got {}.", owner_,
         values.to_string());
  }
  const int64_t count = tensor != nullptr ? tensor->shape[0] : std::ssize(*values.list());
  const bool covers_source = count == source_.size();
  if (!covers_source && count != std::ssize(samples_)) {
    fail(ErrorKind::shape, "{}: got {} values for {} samples.", owner_, with_commas(count),
         with_commas(std::ssize(samples_)));
  }
  value_ = [values, covers_source, samples = samples_](size_t member) {
    const int64_t row = covers_source ? samples[member] : static_cast<int64_t>(member);
    return values.tensor() != nullptr ? value_of_row(*values.tensor(), row) : (*values.list())[row];
  };
}

void Metadata::refuse(size_t member, std::string_view expected) const {
  fail(ErrorKind::argument, "{}: the {} of {} is {}; {}.", owner_, name_,
       source_.locate(samples_[member]), value_(member).to_string(), expected);
}

Categories Metadata::categories() const {
  Categories result{std::vector<int64_t>(samples_.size()), {}};
  ValueNumbers numbers(samples_.size());
  for (size_t i = 0; i < samples_.size(); ++i) {
    check_interrupt_at(i);
    Value value = value_(i);
    int64_t* number = numbers.find(value);
    if (number == nullptr) {
      refuse(i, value.tensor() != nullptr
                    ? "expected one number or string. For one-hot labels, pass their argmax"
                    : "expected a finite number or a string");
    }
    if (*number < 0) {
      *number = std::ssize(result.values);
      result.values.push_back(std::move(value));
    }
    result.numbers[i] = *number;
  }
  return result;
}

std::vector<double> Metadata::finite_numbers() const {
  std::vector<double> numbers(samples_.size());
  for (size_t i = 0; i < samples_.size(); ++i) {
    check_interrupt_at(i);
    const Value value = value_(i);
    numbers[i] = value.flag() != nullptr ? (*value.flag() ? 1 : 0) : number_in(value);
    if (!std::isfinite(numbers[i])) refuse(i, "expected one finite number");
  }
  return numbers;
}

}  // namespace stoker
