#include "record/columnar/arrow_cells.h"

#include "base/fail.h"

namespace stoker {
namespace {

constexpr int64_t kRemoteArrowPage = 1 << 20;

}  // namespace

bool ArrowCells::is_paged() const {
  return file_ != nullptr && context_.storage->is_remote() && !fetches_singly_;
}

int64_t ArrowCells::page_bytes() { return is_paged() ? kRemoteArrowPage : 0; }

Tensor ArrowCells::read_bytes(int64_t at, int64_t count, BufferPool* buffers) const {
  if (count == 0) return Tensor::allocate(DType::uint8, {0});
  if (file_ != nullptr) return context_.storage->read_range(*file_, at, count, buffers);
  Tensor copy =
      buffers != nullptr ? buffers->lease_bytes(count) : Tensor::allocate(DType::uint8, {count});
  std::memcpy(copy.data, reinterpret_cast<const void*>(at), count);  // NOLINT(*-int-to-ptr)
  return copy;
}

std::pair<Tensor, Extent> ArrowCells::find_rows(int64_t first, int64_t count) const {
  const int64_t width = place_.offset_size;
  const Tensor stored = read_bytes(place_.offsets + first * width, (count + 1) * width, nullptr);
  const auto offset = [&](int64_t i) {
    int64_t value = 0;
    std::memcpy(&value, stored.data + i * width, width);
    return value;
  };
  const Tensor head = Tensor::allocate(DType::int64, {count, 2});
  auto* bounds = head.as<int64_t>();
  for (int64_t i = 0; i < count; ++i) {
    if (offset(i) < 0 || offset(i) > offset(i + 1) || offset(i + 1) > place_.data_size) {
      fail(ErrorKind::decode, "the offsets of its record batch are damaged");
    }
    bounds[2 * i] = offset(i) - offset(0);
    bounds[2 * i + 1] = offset(i + 1) - offset(0);
  }
  for (const int64_t bitmap : {place_.validity, place_.parent_validity}) {
    if (bitmap < 0) continue;
    const int64_t skipped = (bitmap + first) % 8;
    const Tensor bits = read_bytes((bitmap + first) / 8, (skipped + count + 7) / 8, nullptr);
    for (int64_t bit = skipped; bit < skipped + count; ++bit) {
      if ((bits.bytes()[bit / 8] >> (bit % 8) & 1) == 0) bounds[2 * (bit - skipped)] = -1;
    }
  }
  return {head, {place_.data + offset(0), place_.data + offset(count)}};
}

Page ArrowCells::read_rows(int64_t first, int64_t count, BufferPool* buffers) const {
  const auto [head, content] = find_rows(first, count);
  return {head, read_bytes(content.begin, content.end - content.begin, buffers)};
}

FileRange ArrowCells::range_of(int64_t row) {
  if (!has_ranges()) return {};
  const auto [head, content] = find_rows(row, 1);
  if (*head.as<int64_t>() < 0) return {};
  return {context_.storage, *file_, content.begin, content.end - content.begin};
}

std::optional<Tensor> ArrowCells::read(int64_t row, BufferPool& buffers) {
  if (page_bytes() == 0) {
    const Page own = read_rows(row, 1, &buffers);
    return *own.head.as<int64_t>() >= 0 ? std::optional(own.content) : std::nullopt;
  }
  const int64_t rows = kRemoteArrowPage / (place_.data_size / place_.rows + 1) + 1;
  const int64_t first = row - row % rows;
  const int64_t count = std::min(rows, place_.rows - first);
  const Page page =
      context_.pages.get({this, first}, [&] { return read_rows(first, count, nullptr); });
  context_.pages.count_row({this, first}, count);
  const int64_t* bounds = page.head.as<int64_t>() + 2 * (row - first);
  if (bounds[0] < 0) return std::nullopt;
  return copy_of_part(page.content, bounds[0], bounds[1] - bounds[0], buffers);
}

}  // namespace stoker
