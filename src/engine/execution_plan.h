// Every decision that a loader makes before it starts: what is read, by which threads, and how each
// field reaches the batch. The plan holds no resources and never changes, so all threads share it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/loader_options.h"
#include "pipeline/columns.h"

namespace stoker {

inline constexpr int64_t kIndexBytes = sizeof(int64_t);  // that every row has beside its fields

// How a field's rows are filled.
enum class Route : uint8_t {
  none,           // it is not in the batch, or a batch op adds it
  gather,         // copied straight from the source, with no Sample in between
  gather_planes,  // the same, turning the channels from last to first
  cpu,            // rendered or copied from each sample
  gpu,            // written by the device
};

struct FieldPlan {
  Route route = Route::none;
  RowType gathered = {};          // a row's type in the batch, if it is gathered
  std::string_view why_cpu = {};  // for an image that is bound for a GPU but not made there
};

// Who reads samples: the workers themselves, reader threads, or whichever is quicker at the moment.
enum class Reading : uint8_t { by_workers, ahead, adaptive };

struct ExecutionPlan {
  ExecutionPlan(std::shared_ptr<const PipelineSpec> pipeline, const LoaderOptions& chosen);

  std::shared_ptr<const PipelineSpec> spec;
  const Source& source;
  LoaderOptions options;
  BatchSchedule schedule;
  std::vector<ColumnSpec> columns;

  std::vector<FieldPlan> fields;  // these two by field number
  std::vector<bool> wanted;       // whether it is read from the source

  bool gathers = false;            // every field is gathered
  int64_t gathered_row_bytes = 0;  // of all those fields
  bool has_light_samples = false;  // arrays in memory, which no op takes long over
  bool has_tiny_records = false;   // local ones and no ops, so large groups are worth having

  int workers = 0;  // 0 when the caller does the work itself
  Reading reading = Reading::by_workers;
  int readers = 0;
  bool shares_fetches = false;  // a ReadPlan looks ahead for adjacent remote records
  int64_t queue_bytes = 0;      // of samples that wait for a worker; a ReadPlan has as many again

  bool is_on_gpu(size_t field) const { return fields[field].route == Route::gpu; }
  bool has_gpu_fields() const;

  // A few lines for people to read.
  std::string to_string() const;

 private:
  void choose_routes();
  void choose_gathering(const std::vector<bool>& collated);
  void choose_threads();
};

}  // namespace stoker
