#include "sample/blob.h"

#include <cstring>

namespace stoker {
namespace {

// Each tensor, or each encoded frame, is one of these and then its bytes.
struct alignas(16) BlobPiece {
  Shape shape;
  DType dtype = DType::uint8;
  bool has_data = false;
  bool is_encoded = false;
  bool ends_field = true;
  std::optional<Layout> layout;  // set, like `white`, for an image that ops have worked on
  float white = 0;
  std::optional<GeometryHistory> history;
};

size_t piece_bytes(const Tensor& tensor) {
  const size_t bytes = tensor.data != nullptr ? tensor.size_in_bytes() : 0;
  return sizeof(BlobPiece) + (bytes + 15) / 16 * 16;
}

template <class Visit>
void for_each_piece(const Sample& sample, size_t field_count, const Visit& visit) {
  for (const Field& field : std::span(sample.fields).first(field_count)) {
    for (const ImageFile& file : field.files()) {
      visit(file.bytes,
            BlobPiece{.is_encoded = true, .ends_field = &file == &field.files().back()});
    }
    if (field.deferred) continue;
    BlobPiece piece{.history = field.history};
    if (field.program) {
      piece.layout = field.program->layout();
      piece.white = field.program->output().white;
    }
    visit(field.tensor, piece);
  }
}

}  // namespace

int64_t blob_size(const Sample& sample, size_t field_count) {
  size_t size = 0;
  for_each_piece(sample, field_count,
                 [&](const Tensor& tensor, const BlobPiece&) { size += piece_bytes(tensor); });
  return static_cast<int64_t>(size);
}

Tensor to_blob(const Sample& sample, size_t field_count) {
  Tensor blob = Tensor::allocate(DType::uint8, {blob_size(sample, field_count)});
  std::memset(blob.data, 0, blob.size_in_bytes());
  std::byte* next = blob.data;
  for_each_piece(sample, field_count, [&](const Tensor& tensor, BlobPiece piece) {
    piece.shape = tensor.shape;
    piece.dtype = tensor.dtype;
    piece.has_data = tensor.data != nullptr;
    std::memcpy(next, &piece, sizeof(piece));
    if (piece.has_data) std::memcpy(next + sizeof(piece), tensor.data, tensor.size_in_bytes());
    next += piece_bytes(tensor);
  });
  return blob;
}

void from_blob(const Tensor& blob, Sample& sample, size_t field_count) {
  std::byte* next = blob.data;
  for (size_t number = 0; number < field_count;) {
    BlobPiece piece;
    std::memcpy(&piece, next, sizeof(piece));
    const Tensor tensor{piece.dtype, piece.shape, piece.has_data ? next + sizeof(piece) : nullptr,
                        blob.owner};
    next += piece_bytes(tensor);
    Field& field = sample.fields[number];
    if (piece.is_encoded) {
      field.add_file(tensor);
    } else {
      field.tensor = tensor;
    }
    field.history = piece.history;
    if (piece.layout) {
      ImageType type = sample.program(number).input();
      type.white = piece.white;
      field.program.emplace(type).set_layout(*piece.layout);
    }
    if (piece.ends_field) ++number;
  }
}

}  // namespace stoker
