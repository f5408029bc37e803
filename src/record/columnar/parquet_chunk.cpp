#include "record/columnar/parquet_chunk.h"

#include <bit>
#include <utility>

#include "base/fail.h"
#include "base/hash.h"
#include "base/random.h"
#include "base/system/thread_context.h"
#include "base/text.h"
#include "record/columnar/snappy_blocks.h"

namespace stoker {
namespace {

constexpr size_t kDictionaryPage = 0;
constexpr int64_t kLargestValue = (1 << 30) - 1;
constexpr int64_t kUsualHeaderBytes = 512;
constexpr int64_t kLargestHeader = 64 << 20;  // Its statistics may hold two whole values.
constexpr int64_t kLongestWindow = 256 << 10;
constexpr int64_t kLengthBytes = 4;
constexpr int64_t kLongestRequest = 4 << 20;

// Memory that goes back to the system at once. Dozens of threads fetch remote pages, and malloc
// would keep the freed ones for each of them.
BufferPool& unpooled_memory() {
  static BufferPool& pool = []() -> BufferPool& {
    auto* closed = new BufferPool();
    closed->close();
    return *closed;
  }();
  return pool;
}

[[noreturn]] void refuse_page(std::string_view cause) { fail(ErrorKind::decode, "{}", cause); }

std::span<const uint8_t> bytes_at(ByteWindow& window, int64_t offset, int64_t count) {
  if (count > window.size() - offset) refuse_page("a value runs past the end of its page");
  return window.at(offset, count);
}

int64_t length_at(ByteWindow& window, int64_t offset) {
  uint32_t length = 0;
  std::memcpy(&length, bytes_at(window, offset, kLengthBytes).data(), kLengthBytes);
  return length;
}

PageHeader header_in(std::span<const uint8_t> bytes) {
  const std::optional<PageHeader> header = parse_page_header(bytes);
  if (!header) refuse_page("the page's header is damaged");
  return *header;
}

// Names the page in errors about its content, and lets any other pass unchanged.
auto naming_page(int64_t offset, const auto& work) try {
  return work();
} catch (const Error& error) {
  if (error.kind() != ErrorKind::decode) throw;
  fail(ErrorKind::decode, "the page at byte {}: {}", with_commas(offset), error.what());
}

template <class T>
void append_items(std::vector<uint8_t>& bytes, const std::vector<T>& items) {
  const uint64_t count = items.size();
  for (const auto part :
       {std::as_bytes(std::span(&count, 1)).subspan(0), std::as_bytes(std::span(items))}) {
    const auto* first = reinterpret_cast<const uint8_t*>(part.data());
    bytes.insert(bytes.end(), first, first + part.size());
  }
}

template <class T>
bool take_items(std::span<const uint8_t>& bytes, std::vector<T>& items) {
  uint64_t count = 0;
  if (bytes.size() < sizeof count) return false;
  std::memcpy(&count, bytes.data(), sizeof count);
  if (count > (bytes.size() - sizeof count) / sizeof(T)) return false;
  items.resize(count);
  if (count > 0) std::memcpy(items.data(), &bytes[sizeof count], count * sizeof(T));
  bytes = bytes.subspan(sizeof count + count * sizeof(T));
  return true;
}

}  // namespace

// A page while it is being indexed. It chooses the route by which its values are read.
class ParquetChunk::OpenPage {
 public:
  OpenPage(ParquetChunk& chunk, const PagePlace& listed) : place(listed), chunk_(chunk) {
    if (!chunk.may_read_in_place() || !open_in_place()) open_cached();
  }

  PagePlace place;
  PageHeader header;
  Tensor levels;  // of a version 2 page
  std::vector<uint32_t> blocks;
  ByteWindow content{Chunk()};

 private:
  bool open_in_place() {
    header = chunk_.header_at(place.offset);
    if (header.size + header.stored_size != place.size) {
      refuse_page("the page's header gives another size than the file's index");
    }
    levels = chunk_.read_bytes(place.offset + header.size, header.levels_size);
    place.content_start = static_cast<uint32_t>(header.size + header.levels_size);
    const auto read = [this](int64_t offset, int64_t count) {
      return chunk_.read_bytes(place.offset + place.content_start + offset, count);
    };
    stored_ = ByteWindow(place.size - place.content_start, read, kUsualHeaderBytes, kLongestWindow);
    if (chunk_.codec() == ParquetCodec::none || !header.is_compressed) {
      place.route = Route::in_place;
      content = stored_;
      return true;
    }
    const int64_t size = header.uncompressed_size - header.levels_size;
    blocks = find_snappy_blocks(stored_, size);
    place.route = Route::snappy_blocks;
    content = ByteWindow(
        size, [this](int64_t offset, int64_t count) { return decompressed(offset, count); },
        kLengthBytes, kLongestWindow);
    return !blocks.empty();
  }

  Tensor decompressed(int64_t offset, int64_t count) {
    const int64_t start = blocks[offset / kSnappyBlock];
    const int64_t begin = offset % kSnappyBlock;
    const std::optional<int64_t> literal =
        count == kLengthBytes ? find_snappy_literal(stored_, start, begin, begin + count)
                              : std::nullopt;
    if (literal) {
      return Tensor::copy_of(DType::uint8, {count}, bytes_at(stored_, *literal, count).data());
    }
    const int64_t end = blocks[(offset + count - 1) / kSnappyBlock + 1];
    return decompress_snappy_part(stored_.at(start, end - start), begin, begin + count, nullptr);
  }

  void open_cached() {
    const Page page = chunk_.cached_page(place);
    header = header_in(page.head.bytes());
    levels = Chunk{0, page.head}.part(header.size, header.size + header.levels_size).bytes;
    content = ByteWindow(Chunk{0, page.content});
    place.route = Route::cached;
  }

  ParquetChunk& chunk_;
  ByteWindow stored_{Chunk()};
};

bool ParquetChunk::may_read_in_place() const {
  return context_.storage->is_remote() ? fetches_singly_ : codec() <= ParquetCodec::snappy;
}

Tensor ParquetChunk::read_bytes(int64_t offset, int64_t count, BufferPool* buffers) const {
  if (count == 0) return Tensor::allocate(DType::uint8, {0});
  if (offset + count > file_.size) refuse_page("it runs past the end of the file");
  return context_.storage->read_range(file_, offset, count, buffers);
}

PageHeader ParquetChunk::header_at(int64_t offset) const {
  const int64_t most = std::min(place_.offset + place_.size - offset, kLargestHeader);
  if (most <= 0) refuse_page("the column ends before its last row");
  // A request costs more than its bytes do.
  int64_t count =
      kUsualHeaderBytes * (may_read_in_place() || !context_.storage->is_remote() ? 1 : 32);
  for (; count < most; count *= 32) {
    if (auto header = parse_page_header(read_bytes(offset, count).bytes())) return *header;
  }
  return header_in(read_bytes(offset, most).bytes());
}

Tensor ParquetChunk::fetch_page(const PagePlace& page) const {
  if (!context_.storage->is_remote() || page.offset + page.size > file_.size) {
    return read_bytes(page.offset, page.size);
  }
  Tensor whole = unpooled_memory().lease_bytes(page.size);
  for (int64_t done = 0; done < page.size; done += kLongestRequest) {
    const int64_t count = std::min(kLongestRequest, page.size - done);
    std::memcpy(whole.data + done, read_bytes(page.offset + done, count).data, count);
  }
  return whole;
}

Tensor ParquetChunk::decompress(const Tensor& stored, int64_t size) const {
  ByteWindow stream(Chunk{0, stored});
  const std::vector<uint32_t> blocks =
      codec() == ParquetCodec::snappy ? find_snappy_blocks(stream, size) : std::vector<uint32_t>();
  if (blocks.empty()) return context_.decompress(codec(), stored, size);
  return decompress_snappy_part(stored.bytes().subspan(blocks[0]), 0, size, &unpooled_memory());
}

Page ParquetChunk::cached_page(const PagePlace& page) {
  return context_.pages.get({this, page.offset}, [&] {
    const Chunk stored{0, fetch_page(page)};
    const PageHeader header = header_in(stored.bytes.bytes());
    if (header.size + header.stored_size != page.size ||
        header.uncompressed_size > std::max(place_.uncompressed_size, header.stored_size)) {
      refuse_page("the page's header gives another size than the file's footer");
    }
    const int64_t start = header.size + header.levels_size;
    Tensor content = stored.part(start, page.size).bytes;
    if (codec() != ParquetCodec::none && header.is_compressed && start < page.size) {
      content = decompress(content, header.uncompressed_size - header.levels_size);
    }
    return Page{Tensor::copy_of(DType::uint8, {start}, stored.bytes.data), content};
  });
}

std::optional<SpillSpace::Place> ParquetChunk::spilled(const PagePlace& page) {
  const auto find = [&]() -> std::optional<SpillSpace::Place> {
    const auto lock = lock_interruptibly(mutex_);
    const auto found = spilled_.find(page.offset);
    return found != spilled_.end() ? std::optional(found->second) : std::nullopt;
  };
  std::optional<SpillSpace::Place> place = find();
  if (!place) {
    const auto turn = lock_interruptibly(context_.spilling);
    place = find();
    if (!place) place = spill(page);
  }
  return place->file ? place : std::nullopt;
}

SpillSpace::Place ParquetChunk::spill(const PagePlace& page) {
  SpillSpace::Place place = context_.spill.write(cached_page(page).content);
  if (place.file) context_.pages.count_row({this, page.offset}, 1);
  const auto lock = lock_interruptibly(mutex_);
  return spilled_[page.offset] = place;
}

void ParquetChunk::read_offset_index() {
  std::vector<PageLocation> listed;
  try {
    listed = parse_offset_index(read_bytes(place_.index_offset, place_.index_size).bytes());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::decode) throw;
  }
  // The pages' own headers say the same, so a damaged index costs only time.
  if (listed.empty() || listed[0].first_row != 0) return;
  const int64_t dictionary_size = listed[0].offset - place_.offset;
  if (dictionary_size < 0 || dictionary_size > INT32_MAX) return;
  std::vector<PagePlace> pages = {{place_.offset, static_cast<uint32_t>(dictionary_size)}};
  listed.push_back({.offset = place_.offset + place_.size, .first_row = place_.rows});
  pages.reserve(listed.size());
  for (size_t i = 0; i + 1 < listed.size(); ++i) {
    const auto [offset, size, first_row] = listed[i];
    const int64_t rows = listed[i + 1].first_row - first_row;
    if (rows <= 0 || offset + size != listed[i + 1].offset) return;
    pages.push_back({offset, static_cast<uint32_t>(size), static_cast<uint32_t>(first_row),
                     static_cast<uint32_t>(rows)});
  }
  pages_ = std::move(pages);
  found_rows_ = place_.rows;
}

void ParquetChunk::find_next_page() {
  check_interrupt();
  const PageHeader header = header_at(next_page_);
  const PagePlace page{next_page_, static_cast<uint32_t>(header.size + header.stored_size),
                       static_cast<uint32_t>(found_rows_), static_cast<uint32_t>(header.values)};
  if (header.type == PageHeader::Type::dictionary) {
    if (next_page_ != place_.offset) refuse_page("a dictionary follows other pages");
    pages_[kDictionaryPage] = page;
  } else if (header.type != PageHeader::Type::index && header.values > 0) {
    if (header.values > place_.rows - found_rows_) refuse_page("it has too many rows");
    pages_.push_back(page);
    found_rows_ += header.values;
  }
  next_page_ += page.size;
}

size_t ParquetChunk::page_of(int64_t row) {
  if (pages_.empty() && !load_index()) {
    if (place_.index_size > 0) read_offset_index();
    if (pages_.empty()) pages_.emplace_back();
    next_page_ = place_.offset;
  }
  while (found_rows_ <= row) naming_page(next_page_, [&] { find_next_page(); });
  const auto after =
      std::ranges::upper_bound(pages_.begin() + 1, pages_.end(), row, {}, &PagePlace::first_row);
  return after - pages_.begin() - 1;
}

std::vector<ParquetChunk::ValuePlace> ParquetChunk::find_values(OpenPage& page) {
  const PageHeader& header = page.header;
  const bool is_dictionary = header.type == PageHeader::Type::dictionary;
  int64_t at = 0;
  std::vector<uint32_t> levels;
  if (levels_ > 0 && !is_dictionary) {
    std::span<const uint8_t> runs = page.levels.bytes();
    if (header.type == PageHeader::Type::data) {
      runs = bytes_at(page.content, kLengthBytes, length_at(page.content, 0));
      at = kLengthBytes + std::ssize(runs);
    }
    levels = decode_runs(runs, std::bit_width(static_cast<unsigned>(levels_)), header.values);
  }
  const int64_t present = levels.empty() ? header.values : std::ranges::count(levels, levels_);

  std::vector<ValuePlace> found;
  if (header.holds_indices && !is_dictionary && present > 0) {
    const int width = bytes_at(page.content, at, 1)[0];
    const auto indices = decode_runs(page.content.at(at + 1, page.content.size()), width, present);
    index_page(kDictionaryPage);
    const auto lock = lock_interruptibly(mutex_);
    if (indexed_rows_ == place_.rows) return {};  // Another thread was quicker.
    for (const uint32_t index : indices) {
      if (index >= dictionary_.size()) refuse_page("an index lies beyond the dictionary");
      found.push_back(dictionary_[index]);
    }
  }
  while (std::ssize(found) < present) {
    check_interrupt_at(found.size());
    const int64_t size = length_at(page.content, at);
    at += kLengthBytes + size;
    if (at > page.content.size()) refuse_page("a value runs past the end of its page");
    if (size > kLargestValue) refuse_page("a value is over the limit of 1 GiB");
    found.push_back({static_cast<uint32_t>(at - size), static_cast<uint32_t>(size), 1,
                     is_dictionary ? 1U : 0U});
  }
  if (levels.empty()) return found;
  std::vector<ValuePlace> by_row(levels.size());
  for (size_t row = 0, next = 0; row < levels.size(); ++row) {
    if (std::cmp_equal(levels[row], levels_)) by_row[row] = found[next++];
  }
  return by_row;
}

void ParquetChunk::index_page(size_t number) {
  auto lock = lock_interruptibly(mutex_);
  const PagePlace listed = pages_[number];
  if (listed.route != Route::unindexed) return;
  if (listed.size == 0) refuse_page("the column has no dictionary");
  lock.unlock();

  OpenPage page(*this, listed);
  const bool is_dictionary = page.header.type == PageHeader::Type::dictionary;
  if (is_dictionary != (number == kDictionaryPage) ||
      (!is_dictionary && page.header.values != listed.values)) {
    refuse_page("the page's header does not fit the file's index");
  }
  std::vector<ValuePlace> values = find_values(page);
  if (!is_dictionary && page.header.holds_indices) {
    context_.pages.count_row({this, listed.offset}, 1);
  } else if (spills_) {
    spill(listed);
  }

  lock = lock_interruptibly(mutex_);
  if (pages_[number].route != Route::unindexed) return;
  page.place.values = static_cast<uint32_t>(values.size());
  page.place.first_block = static_cast<uint32_t>(blocks_.size());
  blocks_.insert(blocks_.end(), page.blocks.begin(), page.blocks.end());
  pages_[number] = page.place;
  if (is_dictionary) {
    dictionary_ = std::move(values);
    return;
  }
  values_.resize(place_.rows);
  std::ranges::copy(values, values_.begin() + listed.first_row);
  indexed_rows_ += listed.values;
  if (indexed_rows_ == place_.rows) save_index();
}

std::optional<CacheKey> ParquetChunk::cache_key() const {
  if (file_.version.empty()) return std::nullopt;
  // The index says by which route each page is read.
  const int64_t seed = fetches_singly_ ? -place_.offset : place_.offset;
  return CacheKey{CacheKind::shard_index, hash_text(context_.storage->absolute(file_.path), seed),
                  hash_text(file_.version, make_key(file_.size, place_.size))};
}

bool ParquetChunk::load_index() {
  const std::optional<CacheKey> key = cache_key();
  const std::optional<Tensor> stored = key ? context_.disk_cache.load(*key) : std::nullopt;
  if (!stored) return false;
  std::span<const uint8_t> bytes = stored->bytes();
  if (take_items(bytes, pages_) && take_items(bytes, values_) && take_items(bytes, blocks_) &&
      std::ssize(values_) == place_.rows) {
    found_rows_ = indexed_rows_ = place_.rows;
    return true;
  }
  pages_.clear();
  return false;
}

void ParquetChunk::save_index() {
  dictionary_ = std::vector<ValuePlace>();
  pages_.shrink_to_fit();
  blocks_.shrink_to_fit();
  const std::optional<CacheKey> key = cache_key();
  if (!key) return;
  std::vector<uint8_t> bytes;
  append_items(bytes, pages_);
  append_items(bytes, values_);
  append_items(bytes, blocks_);
  context_.disk_cache.store(*key, bytes);
}

Tensor ParquetChunk::read_value(size_t number, ValuePlace value, BufferPool& buffers) {
  const int64_t begin = value.offset;
  const int64_t end = begin + value.size;
  if (begin == end) return Tensor::allocate(DType::uint8, {0});
  auto lock = lock_interruptibly(mutex_);
  const PagePlace page = pages_[number];
  const int64_t content = page.offset + page.content_start;
  if (page.route == Route::snappy_blocks) {
    const int64_t first = blocks_[page.first_block + begin / kSnappyBlock];
    const int64_t last = blocks_[page.first_block + (end - 1) / kSnappyBlock + 1];
    lock.unlock();
    return decompress_snappy_part(read_bytes(content + first, last - first, &buffers).bytes(),
                                  begin % kSnappyBlock, begin % kSnappyBlock + value.size,
                                  &buffers);
  }
  lock.unlock();
  if (page.route == Route::in_place) return read_bytes(content + begin, value.size, &buffers);
  if (const std::optional<SpillSpace::Place> place = spills_ ? spilled(page) : std::nullopt) {
    Tensor bytes = buffers.lease_bytes(value.size);
    place->file->read(place->offset + begin, {bytes.as<uint8_t>(), value.size});
    return bytes;
  }
  const Tensor whole = cached_page(page).content;
  context_.pages.count_row({this, page.offset}, page.values);
  if (end > whole.shape[0]) refuse_page("a value runs past the end of its page");
  return copy_of_part(whole, begin, value.size, buffers);
}

std::pair<size_t, ParquetChunk::ValuePlace> ParquetChunk::find_value(int64_t row) {
  auto lock = lock_interruptibly(mutex_);
  const size_t number = page_of(row);
  const PagePlace page = pages_[number];
  if (page.route == Route::unindexed) {
    lock.unlock();
    const auto turn = spills_           ? lock_interruptibly(context_.spilling)
                      : fetches_singly_ ? lock_interruptibly(walking_)
                                        : std::unique_lock<std::timed_mutex>();
    naming_page(page.offset, [&] { index_page(number); });
    lock = lock_interruptibly(mutex_);
  }
  return {number, values_[row]};
}

FileRange ParquetChunk::range_of(int64_t row) {
  if (!has_ranges()) return {};
  const auto [number, value] = find_value(row);
  const auto lock = lock_interruptibly(mutex_);
  const PagePlace& page = pages_[value.is_in_dictionary != 0 ? kDictionaryPage : number];
  if (value.is_present == 0 || page.route != Route::in_place) return {};
  return {context_.storage, file_, page.offset + page.content_start + value.offset, value.size};
}

std::optional<Tensor> ParquetChunk::read(int64_t row, BufferPool& buffers) {
  const std::pair<size_t, ValuePlace> found = find_value(row);
  const size_t number = found.first;
  const ValuePlace value = found.second;
  auto lock = lock_interruptibly(mutex_);
  const PagePlace page = pages_[number];
  lock.unlock();
  if (value.is_present == 0) {
    context_.pages.count_row({this, page.offset}, page.values);
    return std::nullopt;
  }
  return naming_page(value.is_in_dictionary != 0 ? place_.offset : page.offset, [&] {
    return read_value(value.is_in_dictionary != 0 ? kDictionaryPage : number, value, buffers);
  });
}

int64_t ParquetChunk::page_bytes() {
  if (may_read_in_place()) return 0;
  const auto lock = lock_interruptibly(mutex_);
  const size_t first = page_of(0);
  const int64_t stored = std::max(pages_[first].size, pages_[kDictionaryPage].size);
  const double ratio = static_cast<double>(place_.uncompressed_size) /
                       static_cast<double>(std::max<int64_t>(place_.size, 1));
  return static_cast<int64_t>(std::clamp(static_cast<double>(stored) * ratio, 1.0, 0x1p31));
}

}  // namespace stoker
