// The part of FieldReader that reads strings which each hold an array.
#include "base/fail.h"
#include "record/fields/field_reader.h"
#include "record/fields/stored_arrays.h"
#include "record/format/example.h"
#include "record/format/npy.h"
#include "record/format/wire.h"

namespace stoker {

ArrayEncoding FieldReader::encoding_of(const FeatureValues& values) const {
  const KindTraits& traits = traits_of(kind_);
  if (traits.is_string || values.size() > std::ssize(values.strings)) return ArrayEncoding::none;
  if (request_.is_exact) {
    if (values.strings.empty() || request_.packed->is_string()) return ArrayEncoding::none;
    const FileBytes first = values.strings.front();
    if (starts_as_npy(first) || starts_as_gzip(first)) return ArrayEncoding::npy;
    const bool stays_a_file = traits.is_raster && !request_.lacks_channel_axis;
    return request_.packed->is_raster() && !stays_a_file ? ArrayEncoding::image
                                                         : ArrayEncoding::none;
  }
  // The engine decodes an ordinary image later, and only as much of it as the ops need.
  const bool stays_a_file = request_.arrays.encoding == ArrayEncoding::image && traits.is_image &&
                            request_.dtype != DType::float32;
  return stays_a_file ? ArrayEncoding::none : request_.arrays.encoding;
}

Tensor FieldReader::decode_array(FileBytes string, ArrayEncoding encoding,
                                 std::span<const int64_t> shape) const {
  if (encoding == ArrayEncoding::raw) return array_from_values(string, *dtype_, shape);
  if (encoding == ArrayEncoding::zlib) {
    return array_from_values(as_file_bytes(inflate_string(string)), *dtype_, shape);
  }
  if (encoding == ArrayEncoding::npy) {
    if (request_.is_exact) return array_from_npy(string, DType::bfloat16);
    const Tensor array = array_from_npy(string, request_.dtype);
    return cast_to(request_.dtype.value_or(array.dtype), array);
  }
  Tensor pixels = array_from_image(string, array_decode_);
  const Shape plane{pixels.shape[0], pixels.shape[1]};
  if (request_.is_exact) {
    const bool is_plane = request_.lacks_channel_axis || request_.packed->kind == FieldKind::mask;
    if (is_plane && pixels.shape[2] == 1) pixels.shape = plane;
  } else if (request_.dtype == DType::float32 && pixels.shape[2] == sizeof(float)) {
    pixels.dtype = DType::float32;
    pixels.shape[2] = 1;
  }
  return pixels;
}

Tensor FieldReader::read_arrays(const Record& record, const FeatureValues& values) const {
  const EncodedArrays& form = request_.arrays;
  const size_t count = values.strings.size();
  const size_t rank = form.shape.size();
  FeatureValues shapes;
  if (!form.shape_key.empty()) {
    if (const Feature* feature = record.find(form.shape_key)) append_values(*feature, shapes);
    if (shapes.integers.size() != count * rank) {
      fail(ErrorKind::decode, "'{}' does not give its shape.", form.shape_key);
    }
  }
  std::vector<Tensor> arrays;
  const ArrayEncoding encoding = encoding_of(values);
  for (size_t i = 0; i < count; ++i) {
    const std::span<const int64_t> listed = shapes.integers;
    arrays.push_back(decode_array(values.strings[i], encoding,
                                  listed.empty() ? form.shape : listed.subspan(i * rank, rank)));
  }
  const bool is_packed_clip = request_.is_exact && encoding == ArrayEncoding::image &&
                              request_.packed->kind == FieldKind::clip;
  if (count == 1 && !form.is_sequence && !is_packed_clip) return arrays.front();
  if (count > 0) return stack_arrays(arrays);

  if (!form.is_sequence && rank == 0) {
    fail(ErrorKind::decode, "it has no value. defaults= can stand in for a missing one.");
  }
  Shape empty{0};
  for (size_t axis = form.is_sequence ? 0 : 1; axis < rank; ++axis) {
    empty.push_back(std::max<int64_t>(form.shape[axis], 0));
  }
  return Tensor::allocate(dtype_.value_or(DType::uint8), empty);
}

}  // namespace stoker
