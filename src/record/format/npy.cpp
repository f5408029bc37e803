// After a signature, a version and a length comes a Python dict as text, and then the values:
//   {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), }
#include "record/format/npy.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/fail.h"
#include "base/memory/strided.h"

namespace stoker {
namespace {

constexpr std::string_view kNpySignature = "\x93NUMPY";

// In the order of DType.
constexpr std::array<std::string_view, 15> kNpyTypeCodes = {
    "b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "V2", "f4", "f8", "c8", "c16"};

[[noreturn]] void refuse_npy(std::string_view cause) {
  fail(ErrorKind::decode, "it is not a valid NPY file: {}.", cause);
}

std::string_view skip_any_of(std::string_view text, std::string_view letters) {
  return text.substr(std::min(text.find_first_not_of(letters), text.size()));
}

// The header from the start of this key's value on.
std::string_view npy_entry(std::string_view header, std::string_view key) {
  const size_t at = header.find(key);
  if (at == std::string_view::npos) refuse_npy(fmt::format("its header has no '{}'", key));
  return skip_any_of(header.substr(at + key.size()), "'\": ");
}

DType npy_type(std::string_view code, std::optional<DType> opaque_type) {
  const std::string_view bare = skip_any_of(code, "<>|=");
  const auto* found = std::ranges::find(kNpyTypeCodes, bare);
  const auto dtype = static_cast<DType>(found - kNpyTypeCodes.begin());
  if (found == kNpyTypeCodes.end() || (dtype == DType::bfloat16 && opaque_type != dtype)) {
    fail(ErrorKind::decode,
         "its NPY file holds objects, text or records ('{:.20}'), not numbers. kinds= can ask for "
         "its bytes.",
         code);
  }
  return dtype;
}

Shape npy_shape(std::string_view text) {
  if (!text.starts_with('(')) refuse_npy("its shape is not a tuple");
  Shape shape;
  for (text = skip_any_of(text, "( "); !text.starts_with(')');) {
    int64_t extent = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), extent);
    if (error != std::errc() || extent < 0) refuse_npy("its shape is not of whole numbers");
    if (shape.rank() + 1 == Shape::kMaxRank) {
      fail(ErrorKind::decode, "its array has more than {} axes.", Shape::kMaxRank - 1);
    }
    shape.push_back(extent);
    text = skip_any_of(text.substr(end - text.data()), "L, ");  // Python 2 wrote "3L".
  }
  return shape;
}

}  // namespace

bool starts_as_npy(FileBytes file) { return holds_at(file, 0, kNpySignature); }

Tensor read_npy(FileBytes file, std::optional<DType> opaque_type) {
  constexpr size_t kLengthAt = 8;
  if (!starts_as_npy(file)) refuse_npy("it lacks the signature");
  if (file.size() < kLengthAt + 4) refuse_npy("it is cut short");
  const bool is_first_version = file[kNpySignature.size()] == 1;
  const size_t length = is_first_version ? little16(&file[kLengthAt]) : little32(&file[kLengthAt]);
  file = file.subspan(kLengthAt + (is_first_version ? 2 : 4));
  if (length > file.size()) refuse_npy("it is cut short");
  const std::string_view header = as_text(file.first(length));
  const FileBytes values = file.subspan(length);

  std::string_view code = npy_entry(header, "descr");
  code = code.substr(0, code.find_first_of("'\""));
  const DType dtype = npy_type(code, opaque_type);
  const Shape shape = npy_shape(npy_entry(header, "shape"));
  auto bytes = static_cast<double>(size_of(dtype));
  for (const int64_t extent : shape) bytes *= std::max<double>(extent, 1);
  if (bytes > 0x1p40) refuse_npy("its shape is impossibly large");
  if (shape.elements() == 0) return Tensor::allocate(dtype, shape);
  if (bytes > static_cast<double>(values.size())) refuse_npy("it is cut short");

  Tensor array = Tensor::allocate(dtype, shape);
  StridedArray stored = StridedArray::of({dtype, shape.with_leading(1)});
  stored.data = reinterpret_cast<const std::byte*>(values.data());
  stored.is_swapped = code.starts_with('>') && size_of(dtype) > 1;
  if (npy_entry(header, "fortran_order").starts_with("True")) {
    auto stride = static_cast<int64_t>(size_of(dtype));
    for (int axis = 0; axis < shape.rank(); stride *= shape[axis++]) {
      stored.strides[axis + 1] = stride;
    }
  }
  stored.copy_rows(0, 1, 1, array.data);
  return array;
}

}  // namespace stoker
