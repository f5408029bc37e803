#include "record/columnar/loaded_column.h"

#include <array>

#include "base/fail.h"
#include "base/system/thread_context.h"

namespace stoker {

std::optional<LoadedColumn::Spilled> LoadedColumn::find_spilled(int64_t part, int64_t row) {
  const std::lock_guard lock(mutex_);
  if (spilled_.empty() || spilled_[part].empty()) return std::nullopt;
  return std::ranges::upper_bound(spilled_[part], row, {}, &Spilled::first_row)[-1];
}

bool LoadedColumn::spill(int64_t part, int64_t first_row) {
  const std::function<Slice()> next = load_(part, false);
  std::vector<Spilled> slices;
  for (int64_t row = first_row; row < part_ends_[part];) {
    check_interrupt();
    const auto [rows, page] = next();
    const bool has_head = page.head.size_in_bytes() > 0;
    slices.push_back({row, has_head ? context_.spill.write(page.head) : SpillSpace::Place(),
                      context_.spill.write(page.content)});
    if (!slices.back().content.file || (has_head && !slices.back().head.file)) return false;
    row += rows;
  }
  const std::lock_guard lock(mutex_);
  spilled_.resize(part_ends_.size());
  spilled_[part] = std::move(slices);
  return true;
}

std::optional<Tensor> LoadedColumn::read_cell(int64_t row, const ReadBytes& head,
                                              const ReadBytes& content) const {
  const auto read = [&](DType dtype, const Shape& shape, int64_t offset) {
    Tensor value = Tensor::allocate(dtype, shape);
    content(offset, {value.as<uint8_t>(), value.size_in_bytes()});
    return value;
  };
  if (!head) {
    return read(dtype_, shape_, row * shape_.elements() * static_cast<int64_t>(size_of(dtype_)));
  }
  std::array<int64_t, 3 + Shape::kMaxRank> entry{};
  const size_t width = (3 + shape_.rank()) * sizeof(int64_t);
  head(row * static_cast<int64_t>(width), {reinterpret_cast<uint8_t*>(entry.data()), width});
  if (entry[0] == kNull) return std::nullopt;
  if (entry[0] == kBad) {
    fail(ErrorKind::decode, "{}", read(DType::uint8, {entry[2] - entry[1]}, entry[1]).text());
  }
  Shape shape;
  for (int axis = 0; axis < shape_.rank(); ++axis) shape.push_back(entry[3 + axis]);
  return read(dtype_, shape, entry[1]);
}

std::optional<Tensor> LoadedColumn::read(int64_t row) {
  const int64_t part = std::ranges::upper_bound(part_ends_, row) - part_ends_.begin();
  const int64_t first = part > 0 ? part_ends_[part - 1] : 0;
  std::optional<Spilled> spilled = find_spilled(part, row);
  Page page;
  if (!spilled) {
    // The cache also makes the other threads wait while one of them spills the part.
    page = context_.pages.get({this, part}, [&] {
      const bool is_spilled = !is_bulky_ && (find_spilled(part, row) || spill(part, first));
      return is_spilled ? Page() : load_(part, true)().page;
    });
    spilled = find_spilled(part, row);
    context_.pages.count_row({this, part}, spilled ? 1 : part_ends_[part] - first);
  }
  if (spilled) {
    const auto from = [](const SpillSpace::Place& place) -> ReadBytes {
      if (!place.file) return nullptr;
      return [&place](int64_t offset, std::span<uint8_t> bytes) {
        place.file->read(place.offset + offset, bytes);
      };
    };
    return read_cell(row - spilled->first_row, from(spilled->head), from(spilled->content));
  }
  const auto from = [](const Tensor& held) -> ReadBytes {
    return [&held](int64_t offset, std::span<uint8_t> bytes) {
      std::ranges::copy(held.bytes().subspan(offset, bytes.size()), bytes.begin());
    };
  };
  return read_cell(row - first, page.head.size_in_bytes() > 0 ? from(page.head) : nullptr,
                   from(page.content));
}

}  // namespace stoker
