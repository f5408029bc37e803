#include "source/hugging_face/column_store.h"

#include <atomic>

#include "base/fail.h"
#include "base/lists.h"
#include "base/params/argument.h"
#include "record/columnar/arrow_cells.h"
#include "record/columnar/parquet_chunk.h"

namespace stoker {
namespace {

std::atomic<PlanDataSet> data_set_planner = nullptr;

// A row of a plan's table of places, from its third number on.
template <class Place>
Place place_in(const Tensor& row) {
  Place place;
  std::memcpy(static_cast<void*>(&place), row.as<int64_t>() + 2, sizeof place);
  return place;
}

}  // namespace

void set_data_set_planner(PlanDataSet planner) { data_set_planner = planner; }

Value plan_data_set(const Dict& arguments, const StoragePointer& storage) {
  const PlanDataSet planner = data_set_planner;
  if (planner == nullptr) {
    fail(
        ErrorKind::argument,
        "huggingface: this source needs Python's pyarrow. For C++, write shards with stoker pack.");
  }
  return planner(arguments, storage);
}

std::vector<int64_t> integers_in(const Value& list_or_tensor) {
  if (const Tensor* tensor = list_or_tensor.tensor()) {
    return {tensor->as<int64_t>(), tensor->as<int64_t>() + tensor->shape.elements()};
  }
  return mapped(*list_or_tensor.list(), [](const Value& item) { return *item.integer(); });
}

Shape shape_in(const Value& extents) {
  Shape shape;
  for (const int64_t extent : integers_in(extents)) shape.push_back(extent);
  return shape;
}

ColumnStore::ColumnStore(const Value& plan, StoragePointer storage)
    : host_(*plan["host"].handle()), part_ends_(integers_in(plan["part_ends"])) {
  context_.storage = std::move(storage);
  context_.decompress = [this](ParquetCodec codec, const Tensor& stored, int64_t size) {
    return *host_->call({"decompress", static_cast<int>(codec), stored, size}).tensor();
  };
  for (const Value& file : *plan["files"].list()) {
    const List& parts = *file.list();
    files_.push_back(
        {*parts[0].text(), *parts[1].integer(), *parts[2].text(), *parts[3].integer()});
  }
  for (const Value& column : *plan["columns"].list()) add_column(column);
}

void ColumnStore::add_column(const Value& described) {
  const size_t number = columns_.size();
  Column& column = columns_.emplace_back();
  const auto each_row = [&](std::string_view key, const auto& make_cells) {
    const Tensor* table = described[key].tensor();
    for (int64_t i = 0; table != nullptr && i < table->shape[0]; ++i) {
      const Tensor row = table->row(i);
      const auto* numbers = row.as<int64_t>();  // the first row, the file, and the count of rows
      const FileEntry* file = numbers[1] >= 0 ? &files_[numbers[1]] : nullptr;
      if (numbers[2] > 0)
        column.stretches.push_back({numbers[0], numbers[2], make_cells(file, row)});
    }
  };
  each_row("parquet", [&](const FileEntry* file, const Tensor& row) {
    const auto levels = static_cast<int>(row.as<int64_t>()[row.shape[0] - 1]);
    return std::make_unique<ParquetChunk>(context_, *file, place_in<ChunkPlace>(row), levels);
  });
  each_row("arrow", [&](const FileEntry* file, const Tensor& row) {
    return std::make_unique<ArrowCells>(context_, file, place_in<ArrowPlace>(row));
  });
  std::ranges::sort(column.stretches, {}, &Stretch::first_row);
  if (*described["fetches_singly"].flag()) {
    for (const Stretch& stretch : column.stretches) stretch.cells->fetch_singly();
  }

  DType dtype{};
  Argument<DType>::parse(described["dtype"], dtype);
  column.loaded_page_bytes = *described["page_bytes"].integer();
  column.fits_on_disk = *described["fits_on_disk"].flag();
  column.loaded = std::make_unique<LoadedColumn>(
      context_, part_ends_, dtype, shape_in(described["shape"]), column.loaded_page_bytes > 0,
      [this, number](int64_t part, bool is_whole) {
        return [slices = host_->call({"load", number, part, is_whole})] {
          const List slice = *(*slices.handle())->call({}).list();
          return LoadedColumn::Slice{*slice[0].integer(), {*slice[1].tensor(), *slice[2].tensor()}};
        };
      });
}

const ColumnStore::Stretch* ColumnStore::stretch_with(size_t column, int64_t row) const {
  const std::vector<Stretch>& stretches = columns_[column].stretches;
  const auto after = std::ranges::upper_bound(stretches, row, {}, &Stretch::first_row);
  const bool has_row = after != stretches.begin() && row - after[-1].first_row < after[-1].rows;
  return has_row ? &after[-1] : nullptr;
}

std::optional<Tensor> ColumnStore::read(size_t column, int64_t row, BufferPool& buffers) const {
  const Stretch* stretch = stretch_with(column, row);
  if (stretch == nullptr) return columns_[column].loaded->read(row);
  return stretch->cells->read(row - stretch->first_row, buffers);
}

bool ColumnStore::has_ranges(size_t column) const {
  const std::vector<Stretch>& stretches = columns_[column].stretches;
  return !stretches.empty() && stretches.front().cells->has_ranges();
}

FileRange ColumnStore::range_of(size_t column, int64_t row) const {
  const Stretch* stretch = stretch_with(column, row);
  return stretch != nullptr ? stretch->cells->range_of(row - stretch->first_row) : FileRange();
}

int64_t ColumnStore::plan_pages(size_t column) {
  constexpr size_t kMostTries = 8;
  const Column& own = columns_[column];
  for (size_t i = 0; i < std::min(own.stretches.size(), kMostTries); ++i) {
    try {
      const int64_t bytes = own.stretches[i].cells->page_bytes();
      // The cache holds too few such pages to mix a batch. Remote ones are slower to spill.
      const int64_t largest = kPageCacheBytes / (context_.storage->is_remote() ? 5 : 10);
      if (bytes <= largest || !own.fits_on_disk) return std::max(bytes, own.loaded_page_bytes);
      for (const Stretch& stretch : own.stretches) stretch.cells->spill_pages();
      break;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::decode) throw;  // Its rows report the damage.
    }
  }
  return own.loaded_page_bytes;
}

}  // namespace stoker
