#pragma once

#include <atomic>
#include <mutex>
#include <vector>

#include "engine/resources.h"
#include "image/gpu/device_batch.h"
#include "stoker/batch.h"

namespace stoker {

// One batch while it is being made. Workers fill different rows at the same time: each asks place()
// for its row's memory and writes straight into it. Ragged fields are the exception, and are kept
// in pieces until finish() knows the largest shape.
class Collator {
 public:
  Collator(LoaderResources& resources, Cursor cursor);

  Cursor cursor() const { return cursor_; }
  const BatchSlice& slice() const { return slice_; }
  int64_t step() const { return step_; }

  // The samples that belong in the rows from `first_row` on.
  std::span<const int64_t> look_up(int first_row, int count);

  // Those rows' entries of the read plan, if there is one. Whoever reads the rows clears them.
  std::span<std::shared_ptr<SharedFetch>> fetches(int first_row, int count) {
    return fetches_.empty() ? std::span(fetches_) : std::span(fetches_).subspan(first_row, count);
  }

  // Where a row's field is to be written. The first row to come decides the field's type, and its
  // buffer is leased only then. `index` is the sample's, for errors.
  std::byte* place(size_t field, int row, int64_t index, const RowType& type,
                   Layout layout = Layout::unset);

  void note_history(size_t field, int row, const GeometryHistory& history) {
    slots_[field].histories[row] = history;
  }
  void replace_index(int row, int64_t index) { indices_[static_cast<size_t>(row)] = index; }
  void mask_row(int row) { masked_[static_cast<size_t>(row)] = 1; }
  void note_bad_sample(int64_t index, const std::exception_ptr& error);

  // Null unless the batch is bound for a GPU. place() gives device memory for the GPU's fields.
  device::DeviceBatch* on_device() { return on_device_.get(); }

  // Once every row is written: pads, runs the batch ops and gives the selected columns.
  Batch finish();

  // Queues the device's work, and moves the tensors of `batch` there.
  void send_to_device(Batch& batch);

  // At delivery: waits for the device, and counts and logs the bad samples, which a prefetched
  // batch that is never wanted must not do.
  void hand_over();

 private:
  struct Slot {
    Tensor rows;                 // a field of one shape
    std::vector<Tensor> pieces;  // or a ragged one, until it is padded
    std::vector<std::string> strings;
    std::vector<GeometryHistory> histories;  // by row, if a column needs them
    std::optional<RowType> first;
    int64_t first_index = 0;
    Layout layout = Layout::unset;
    std::atomic<bool> is_open = false;  // from then on, placing a row needs no lock
  };

  void open_slot(size_t field, int64_t index, const RowType& type, Layout layout);
  void check_fits(size_t field, const RowType& type) const;
  void blank_masked_rows(size_t field);
  void run_batch_ops();
  Column column_of(const ColumnSpec& spec);
  Tensor extents_of(const ColumnSpec& spec) const;

  const ExecutionPlan& plan_;
  LoaderResources& resources_;
  Cursor cursor_;
  BatchSlice slice_;
  int64_t step_;
  std::vector<int64_t> indices_;
  std::vector<std::shared_ptr<SharedFetch>> fetches_;
  std::vector<uint8_t> masked_;
  std::mutex mutex_;
  std::vector<Slot> slots_;
  std::vector<std::pair<int64_t, std::exception_ptr>> bad_samples_;
  std::unique_ptr<device::DeviceBatch> on_device_;
};

}  // namespace stoker
