// The input is a Parquet file. Each value of its first column is bytes, a null or a decode error,
// and is the same whether it is read in place or from its whole page.
#include <cstdlib>

#include "../require.h"
#include "base/fail.h"
#include "record/columnar/parquet_chunk.h"

namespace stoker {
namespace {

constexpr int64_t kMostRows = 2000;

class BytesStorage final : public Storage {
 public:
  BytesStorage(std::span<const uint8_t> content, bool is_remote)
      : content_(content), is_remote_(is_remote) {}

  bool is_remote() const override { return is_remote_; }
  std::string absolute(const std::string& path) const override { return path; }

  Tensor read_range(const FileEntry& /*file*/, int64_t offset, int64_t count,
                    BufferPool* /*buffers*/) const override {
    require(offset >= 0 && count > 0 && offset + count <= std::ssize(content_),
            "reads stay inside the file");
    return Tensor::copy_of(DType::uint8, {count}, content_.data() + offset);
  }

  // A chunk needs none of these.
  std::vector<std::optional<FileEntry>> look_up(const std::vector<std::string>&) const override {
    std::abort();
  }
  std::vector<FileEntry> match(const std::string&) const override { std::abort(); }
  std::vector<ListedFolder> list(const std::string&, const ListingRules&) const override {
    std::abort();
  }
  std::vector<std::string> children(const std::string&) const override { std::abort(); }
  Tensor read(const std::string&, BufferPool*) const override { std::abort(); }

 private:
  std::span<const uint8_t> content_;
  bool is_remote_;
};

// pyarrow would take every page that is not in Snappy's blocks.
Tensor refuse_to_decompress(ParquetCodec /*codec*/, const Tensor& /*stored*/, int64_t /*size*/) {
  fail(ErrorKind::decode, "damaged");
}

// Empty for an error. A null is "null", and any other value follows a colon.
std::vector<std::string> values_in(std::span<const uint8_t> content, const ChunkPlace& place,
                                   bool is_remote) {
  static BufferPool buffers;
  ColumnContext context{std::make_shared<BytesStorage>(content, is_remote), &refuse_to_decompress,
                        DiskCache("")};
  const FileEntry file{"file", std::ssize(content), ""};
  ParquetChunk chunk(context, file, place, 1);
  std::vector<std::string> values(std::min<int64_t>(place.rows, 40));
  for (size_t row = values.size(); row-- > 0;) {
    try {
      const std::optional<Tensor> value = chunk.read(static_cast<int64_t>(row), buffers);
      values[row] = value ? ":" + std::string(value->text()) : "null";
    } catch (const Error& error) {
      require(error.kind() == ErrorKind::decode, "damage makes a bad sample");
    }
  }
  return values;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  uint32_t footer_size = 0;
  if (size >= 8) std::memcpy(&footer_size, data + size - 8, 4);
  if (size < 8 || footer_size > size - 8) return 0;
  std::vector<ChunkPlace> places;
  try {
    places = parse_chunk_places({data + size - 8 - footer_size, footer_size}, 0);
  } catch (const Error& error) {
    require(error.kind() == ErrorKind::decode, "a damaged footer is a decode error");
  }
  places.resize(std::min<size_t>(places.size(), 4));
  for (const ChunkPlace& place : places) {
    if (place.is_supported == 0 || place.rows > kMostRows) continue;
    const std::vector<std::string> local = values_in({data, size}, place, false);
    const std::vector<std::string> remote = values_in({data, size}, place, true);
    for (size_t row = 0; row < local.size(); ++row) {
      require(local[row].empty() || remote[row].empty() || local[row] == remote[row],
              "both routes give the same value");
    }
  }
  return 0;
}

}  // namespace stoker
