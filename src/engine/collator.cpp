#include "engine/collator.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/lists.h"
#include "base/text.h"
#include "engine/history_columns.h"
#include "engine/padding.h"
#include "image/cpu/passes.h"

namespace stoker {

const Column& Batch::operator[](std::string_view name) const {
  if (const auto found = position_of(name, columns, &Column::name)) return columns[*found];
  fail(ErrorKind::argument, "the batch has no field '{}'; it has {}.", name,
       join(mapped(columns, &Column::name)));
}

Collator::Collator(LoaderResources& resources, Cursor cursor)
    : plan_(resources.plan),
      resources_(resources),
      cursor_(cursor),
      slice_(plan_.schedule.slice_at(cursor.position)),
      step_(plan_.schedule.step_at(cursor)),
      indices_(static_cast<size_t>(slice_.rows)),
      masked_(indices_.size()),
      slots_(plan_.fields.size()),
      on_device_(resources.device ? std::make_unique<device::DeviceBatch>(*resources.device)
                                  : nullptr) {
  for (const ColumnSpec& column : plan_.columns) {
    if (column.needs_history()) slots_[column.field].histories.resize(indices_.size());
  }
  if (resources.read_plan) fetches_ = resources.read_plan->fetches_for(cursor);
}

std::span<const int64_t> Collator::look_up(int first_row, int count) {
  const std::span<int64_t> indices = std::span(indices_).subspan(first_row, count);
  plan_.schedule.look_up(*plan_.spec->order, {cursor_.epoch, slice_.first + first_row}, indices);
  return indices;
}

std::byte* Collator::place(size_t field, int row, int64_t index, const RowType& type,
                           Layout layout) {
  Slot& slot = slots_[field];
  if (!slot.is_open) open_slot(field, index, type, layout);
  check_fits(field, type);
  if (slot.pieces.empty()) {
    return slot.rows.data + row * type.shape.elements() * size_of(type.dtype);
  }
  return (slot.pieces[row] = resources_.file_buffers.lease(type.dtype, type.shape)).data;
}

void Collator::open_slot(size_t field, int64_t index, const RowType& type, Layout layout) {
  const FieldSpec& spec = plan_.spec->schema.fields[field];
  Slot& slot = slots_[field];
  const std::lock_guard lock(mutex_);
  if (slot.is_open) return;
  if (spec.ragged || spec.is_string()) {
    slot.pieces.resize(indices_.size());
  } else if (plan_.is_on_gpu(field)) {
    slot.rows = resources_.device->batches->lease(type.dtype, type.shape.with_leading(slice_.rows));
  } else {
    slot.rows = resources_.batch_buffers.lease(type.dtype, type.shape.with_leading(slice_.rows));
  }
  slot.first = type;
  slot.first_index = index;
  slot.layout = layout;
  slot.is_open = true;
}

void Collator::check_fits(size_t field, const RowType& type) const {
  const Slot& slot = slots_[field];
  const RowType& first = *slot.first;
  const bool same_form = type.dtype == first.dtype && type.shape.rank() == first.shape.rank();
  if (same_form && (type.shape == first.shape || !slot.pieces.empty())) return;
  const FieldSpec& spec = plan_.spec->schema.fields[field];
  std::string advice;
  if (same_form) {
    advice = fmt::format("\n{} pad them with batch(..., ragged='{}').",
                         spec.is_raster() ? "Give them one size with ops.Resize((height, width)), "
                                            "a crop or ops.ResizeWithPad, or"
                                          : "Give them one shape, or",
                         spec.name);
  }
  fail(ErrorKind::shape, "its '{}' is {} {}, but that of {} in the same batch is {} {}.{}",
       spec.name, name_of(type.dtype), type.shape.to_string(), plan_.source.name(slot.first_index),
       name_of(first.dtype), first.shape.to_string(), advice);
}

void Collator::note_bad_sample(int64_t index, const std::exception_ptr& error) {
  const std::lock_guard lock(mutex_);
  bad_samples_.emplace_back(index, error);
}

void Collator::send_to_device(Batch& batch) {
  for (size_t i = 0; i < batch.columns.size(); ++i) {
    const ColumnSpec& spec = plan_.columns[i];
    Column& column = batch.columns[i];
    if (column.content >= Column::Content::text) continue;
    if (spec.origin != ColumnOrigin::field || !plan_.is_on_gpu(spec.field)) {
      if (plan_.options.images_only) continue;
      column.tensor = on_device_->add_upload(column.tensor);
    }
    column.device = resources_.device->ordinal;
  }
  on_device_->queue();
}

void Collator::hand_over() {
  if (on_device_) {
    const device::DeviceTimes times = on_device_->wait();
    resources_.statistics.add(Stage::upload, {times.upload, 0}, times.uploaded_bytes);
    resources_.statistics.add(Stage::device_decode, {times.decode, 0});
    resources_.statistics.add(Stage::device_transform, {times.transform, 0});
    on_device_.reset();
  }
  for (const auto& [index, error] : bad_samples_) resources_.report_bad_sample(index, error);
}

Batch Collator::finish() {
  for (size_t field = 0; field < slots_.size(); ++field) {
    const FieldSpec& spec = plan_.spec->schema.fields[field];
    Slot& slot = slots_[field];
    if (!slot.first) continue;
    blank_masked_rows(field);
    if (spec.is_string()) {
      for (const Tensor& piece : slot.pieces) slot.strings.emplace_back(piece.text());
    } else if (spec.ragged) {
      slot.rows = pad_and_stack(slot.pieces, spec.padding, resources_.batch_buffers);
    }
  }
  if (!plan_.spec->batch_ops.empty()) run_batch_ops();
  Batch batch;
  batch.columns.reserve(plan_.columns.size());
  for (const ColumnSpec& spec : plan_.columns) batch.columns.push_back(column_of(spec));
  slots_.clear();
  return batch;
}

void Collator::blank_masked_rows(size_t field) {
  if (plan_.options.on_error != OnError::mask) return;
  Slot& slot = slots_[field];
  for (int row = 0; row < slice_.rows; ++row) {
    if (masked_[row] == 0) continue;
    if (plan_.is_on_gpu(field)) {
      on_device_->add_blank(slot.rows.row(row));
    } else if (slot.pieces.empty()) {
      const Tensor values = slot.rows.row(row);
      std::memset(values.data, 0, values.size_in_bytes());
    } else if (slot.pieces[row].shape.rank() > 0) {
      slot.pieces[row].shape[0] = 0;
    }
  }
}

void Collator::run_batch_ops() {
  const PipelineSpec& spec = *plan_.spec;
  BatchFields batch{.schema = spec.schema,
                    .path_of = [&](int64_t index) { return plan_.source.name(index); },
                    .compose =
                        [&](size_t field, int64_t first, int64_t second, const Compose& compose) {
                          std::byte* own = batch.tensors[field].row(first).data;
                          std::byte* other = batch.tensors[field].row(second).data;
                          plan_.is_on_gpu(field) ? on_device_->add_composition(compose, own, other)
                                                 : run_compose(compose, own, other);
                        },
                    .buffers = resources_.batch_buffers,
                    .indices = indices_,
                    .masked = masked_,
                    .epoch = cursor_.epoch,
                    .step = step_,
                    .first_position = slice_.first};
  for (Slot& slot : slots_) {
    batch.tensors.push_back(std::move(slot.rows));
    batch.strings.push_back(std::move(slot.strings));
    if (batch.layout == Layout::unset) batch.layout = slot.layout;
  }
  for (const BoundOp& op : spec.batch_ops) {
    batch.key = make_key(spec.seed, cursor_.epoch, op.number);
    op.operation->combine(batch);
    if (on_device_) on_device_->end_compositions();
  }
  for (size_t i = 0; i < slots_.size(); ++i) {
    slots_[i].rows = std::move(batch.tensors[i]);
    slots_[i].strings = std::move(batch.strings[i]);
  }
}

Column Collator::column_of(const ColumnSpec& spec) {
  Column column{spec.name};
  if (spec.origin == ColumnOrigin::index) {
    column.tensor = Tensor::copy_of(DType::int64, {slice_.rows}, indices_.data());
  } else if (spec.origin == ColumnOrigin::path) {
    column.content = Column::Content::text;
    for (const int64_t index : indices_) column.strings.push_back(plan_.source.name(index));
  } else if (spec.origin == ColumnOrigin::valid) {
    column.tensor = Tensor::allocate(DType::boolean, {slice_.rows});
    for (int row = 0; row < slice_.rows; ++row) {
      column.tensor.as<bool>()[row] = row < slice_.real_rows && masked_[row] == 0;
    }
  } else if (spec.needs_history()) {
    column.tensor = history_column(spec.origin, slots_[spec.field].histories);
  } else if (spec.origin != ColumnOrigin::field) {
    column.tensor = extents_of(spec);
  } else if (const FieldSpec& field = plan_.spec->schema.fields[spec.field]; field.is_string()) {
    column.content = field.kind == FieldKind::text ? Column::Content::text : Column::Content::bytes;
    column.strings = std::move(slots_[spec.field].strings);
  } else {
    column.tensor = slots_[spec.field].rows;
    if (field.is_image() && slots_[spec.field].layout == Layout::unset) {
      column.content = Column::Content::pictures;
    }
  }
  return column;
}

Tensor Collator::extents_of(const ColumnSpec& spec) const {
  const Slot& slot = slots_[spec.field];
  auto shapes = mapped(slot.pieces, &Tensor::shape);
  if (shapes.empty() && slot.rows.shape.rank() == 0) {
    fail(ErrorKind::shape, "'{}' needs a field with a row for each sample.", spec.name);
  }
  if (shapes.empty()) shapes.assign(indices_.size(), slot.rows.shape.without_leading());
  if (spec.origin == ColumnOrigin::shape) return stack_shapes(shapes);
  if (shapes.front().rank() == 0) {
    fail(ErrorKind::shape, "'{}' needs a field with at least one axis.", spec.name);
  }
  return spec.origin == ColumnOrigin::count ? leading_extents(shapes) : leading_masks(shapes);
}

}  // namespace stoker
