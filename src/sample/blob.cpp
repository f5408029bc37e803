#include "sample/blob.h"

#include <algorithm>
#include <cstring>

#include "base/hash.h"
#include "base/random.h"
#include "sample/decoded_images.h"

namespace stoker {
namespace {

enum class BlobForm : uint8_t { tensor, files, decoded };

// A field is one of these, then its program's primitives, and then its pieces.
struct BlobField {
  BlobForm form = BlobForm::tensor;
  Layout layout = Layout::unset;
  int pieces = 1;
  int primitives = 0;
  std::optional<ImageType> program_input = {};
  std::optional<GeometryHistory> history = {};
};

// A tensor, a file or a decoded frame is one of these and then its bytes.
struct BlobPiece {
  Shape shape;
  DType dtype = DType::uint8;
  bool has_data = false;
  ImageInfo info = {};  // of a decoded frame
};

constexpr size_t padded_in_blob(size_t bytes) { return (bytes + 15) / 16 * 16; }

const DecodedImages* decoded_images_of(const Field& field) {
  return dynamic_cast<const DecodedImages*>(field.deferred.get());
}

std::span<const Instruction> instructions_of(const Field& field) {
  return field.program ? field.program->instructions() : std::span<const Instruction>();
}

// Calls `visit` with each BlobField, Primitive and BlobPiece, and each piece's bytes, in order.
template <class Visit>
void for_each_part(const Sample& sample, size_t field_count, const Visit& visit) {
  const auto visit_piece = [&](const Tensor& tensor, const ImageInfo& info) {
    visit(BlobPiece{tensor.shape, tensor.dtype, tensor.data != nullptr, info});
    if (tensor.data != nullptr) visit(tensor.text());
  };
  for (const Field& field : std::span(sample.fields).first(field_count)) {
    const DecodedImages* decoded = decoded_images_of(field);
    BlobField head{.primitives = static_cast<int>(instructions_of(field).size()),
                   .history = field.history};
    if (field.deferred) {
      head.form = decoded != nullptr ? BlobForm::decoded : BlobForm::files;
      head.pieces = static_cast<int>(field.deferred->frames());
    }
    if (field.program) {
      head.layout = field.program->layout();
      head.program_input = field.program->input();
    }
    visit(head);
    for (const Instruction& instruction : instructions_of(field)) visit(instruction.primitive);
    if (decoded != nullptr) {
      for (const auto& frame : decoded->decoded()) visit_piece(frame.pixels, frame.info);
    }
    for (const ImageFile& file : field.files()) visit_piece(file.bytes, {});
    if (!field.deferred) visit_piece(field.tensor, {});
  }
}

std::string_view bytes_in_blob(std::string_view bytes) { return bytes; }

template <class T>
std::string_view bytes_in_blob(const T& part) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const char*>(&part), sizeof(part)};
}

// The structs have padding, whose bytes may differ between equal values.
struct PartHasher {
  uint64_t& hash;

  void operator()(std::string_view bytes) const { hash = hash_text(bytes, hash); }
  void operator()(const BlobField& field) const { hash = make_key(hash, field.form, field.layout); }

  void operator()(const BlobPiece& piece) const {
    hash = make_key(hash, piece.dtype, piece.info.orientation);
    for (const int64_t extent : piece.shape) hash = make_key(hash, extent);
  }

  void operator()(const Primitive& primitive) const {
    if (const auto* turn = std::get_if<Orient>(&primitive)) {
      hash = make_key(hash, turn->flip_x, turn->flip_y, turn->transpose);
    } else {
      const auto& resize = std::get<Resample>(primitive);
      hash = make_key(hash, resize.size.width, resize.size.height, resize.filter);
    }
  }
};

class BlobCursor {
 public:
  explicit BlobCursor(const Tensor& blob) : blob_(blob), next_(blob.data) {}

  template <class T>
  T take() {
    T part;
    std::memcpy(&part, advance(sizeof(part)), sizeof(part));
    return part;
  }

  DecodedImages::Frame take_piece() {
    const auto piece = take<BlobPiece>();
    Tensor tensor{piece.dtype, piece.shape, nullptr, blob_.owner};
    if (piece.has_data) tensor.data = advance(tensor.size_in_bytes());
    return {piece.info, std::move(tensor)};
  }

 private:
  std::byte* advance(size_t bytes) { return std::exchange(next_, next_ + padded_in_blob(bytes)); }

  const Tensor& blob_;
  std::byte* next_;
};

}  // namespace

bool fits_in_blob(const Sample& sample, size_t field_count) {
  const auto is_plain = [](const Instruction& instruction) {
    const auto* resize = std::get_if<Resample>(&instruction.primitive);
    return resize != nullptr ? !resize->is_exact()
                             : std::holds_alternative<Orient>(instruction.primitive);
  };
  return std::ranges::all_of(std::span(sample.fields).first(field_count), [&](const Field& field) {
    return (!field.deferred || !field.files().empty() || decoded_images_of(field) != nullptr) &&
           std::ranges::all_of(instructions_of(field), is_plain);
  });
}

int64_t blob_size(const Sample& sample, size_t field_count) {
  size_t size = 0;
  for_each_part(sample, field_count,
                [&](const auto& part) { size += padded_in_blob(bytes_in_blob(part).size()); });
  return static_cast<int64_t>(size);
}

Tensor to_blob(const Sample& sample, size_t field_count, BufferPool* buffers) {
  const int64_t size = blob_size(sample, field_count);
  Tensor blob =
      buffers != nullptr ? buffers->lease_bytes(size) : Tensor::allocate(DType::uint8, {size});
  std::byte* next = blob.data;
  for_each_part(sample, field_count, [&](const auto& part) {
    const std::string_view bytes = bytes_in_blob(part);
    std::memcpy(next, bytes.data(), bytes.size());
    std::memset(next + bytes.size(), 0, padded_in_blob(bytes.size()) - bytes.size());
    next += padded_in_blob(bytes.size());
  });
  return blob;
}

uint64_t hash_of_fields(const Sample& sample, size_t field_count) {
  uint64_t hash = 0;
  for_each_part(sample, field_count, PartHasher{hash});
  return hash;
}

void from_blob(const Tensor& blob, Sample& sample, size_t field_count) {
  BlobCursor cursor(blob);
  for (size_t number = 0; number < field_count; ++number) {
    Field& field = sample.fields[number] = {};
    const auto head = cursor.take<BlobField>();
    field.history = head.history;
    if (head.program_input) field.program.emplace(*head.program_input).set_layout(head.layout);
    for (int i = 0; i < head.primitives; ++i) field.program->append(cursor.take<Primitive>());
    if (head.form == BlobForm::tensor) {
      field.tensor = cursor.take_piece().pixels;
    } else if (head.form == BlobForm::files) {
      for (int i = 0; i < head.pieces; ++i) field.add_file(cursor.take_piece().pixels);
      // The files' headers are read when the program starts, which for this one was long ago.
      if (field.program) field.deferred->open(sample.schema->fields[number].decode);
    } else {
      std::vector<DecodedImages::Frame> frames(head.pieces);
      for (DecodedImages::Frame& frame : frames) frame = cursor.take_piece();
      field.deferred = std::make_shared<DecodedImages>(std::move(frames));
    }
  }
}

}  // namespace stoker
