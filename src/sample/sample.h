#pragma once

#include <optional>
#include <vector>

#include "base/elements.h"
#include "image/codec/codec.h"
#include "image/program/history.h"
#include "image/program/program.h"
#include "sample/deferred.h"
#include "sample/schema.h"
#include "stoker/tensor.h"

namespace stoker {

// One field of one sample: a tensor, or a deferred value. Tensors may be views of a source's
// memory, so replace them rather than writing into them.
struct Field {
  Tensor tensor;
  std::shared_ptr<Deferred> deferred;          // an image, until it is rendered into `tensor`
  std::optional<Program> program;              // an image's work, planned but not yet run
  std::optional<GeometryHistory> history;      // from the first op on
  alignas(8) std::array<std::byte, 8> scalar;  // holds a label without an allocation

  // A source may leave out a field that nothing will use.
  bool has_value() const { return deferred || tensor.data != nullptr || tensor.shape.rank() > 0; }

  std::span<const ImageFile> files() const {
    return deferred ? deferred->files() : std::span<const ImageFile>();
  }

  // Adds an image file as the next frame of a field that holds nothing else.
  void add_file(Tensor file);
  void set_integer(int64_t value);
  void set_text(std::string_view text);

  // Replaces an image. Its layout and white level carry over to the ops that follow.
  void set_pixels(Tensor pixels, FieldKind kind);
};

struct Sample;

// The batch that samples are bound for, as their last op sees it.
class RowPlacer {
 public:
  // Null if the field does not go into the batch as it is.
  virtual std::byte* place(const Sample& sample, size_t field, DType dtype, const Shape& shape) = 0;

 protected:
  ~RowPlacer() = default;
};

struct Sample {
  const Schema* schema = nullptr;
  std::vector<Field> fields;
  int64_t index = 0;  // its number in the source
  int64_t epoch = 0;
  int64_t position = 0;  // in the epoch's global stream
  int64_t step = 0;      // batches before this sample's, over all epochs
  size_t ops_done = 0;   // a sample from a cache may start with some done
  RowPlacer* placer = nullptr;

  // Makes this an empty sample, reusing the memory of its list of fields.
  void start(const Schema& own_schema, int64_t own_index);
  void release_values();

  // Memory for the field's next value: its row of the batch where that can be, which spares a copy.
  Tensor new_tensor(size_t field, DType dtype, const Shape& shape) const;

  // The program of an image field. The first call reads the header, and throws if that is bad.
  Program& program(size_t field);

  // Sets an image from (C, H, W) pixels. The batch gets it in that layout too.
  void set_planes(size_t field, const Tensor& planes);

  // Sets a field from a tensor or a text. An image of one axis is taken as an encoded file.
  void assign(size_t field, const Value& value);
};

// A mask's values are only ever copied, so programs treat each as one or more channels of this
// type. That keeps every value of every type exact.
constexpr DType mask_word(DType dtype) {
  return size_of(dtype) == 1 ? DType::uint8 : DType::uint16;
}

// How many images an image field holds, and each of them once decoded.
int64_t frame_count(const Field& field, FieldKind kind);
ImageView frame_view(const Field& field, FieldKind kind, int64_t frame);

// The type and the shape that a raster field will have when its program has run.
DType rendered_dtype(const Field& field, FieldKind kind);
Shape rendered_shape(const Field& field, FieldKind kind);

}  // namespace stoker
