// Ops' declarations, and work on one image.
#include <nanobind/stl/string.h>

#include "binding.h"
#include "image/codec/encode.h"
#include "op/operation.h"
#include "op/schedule.h"
#include "storage/file_tree.h"
#include "tools/single_image.h"

namespace stoker::python {
namespace {

const Tensor& array_in(const Value& value) {
  if (value.tensor() == nullptr) {
    fail(ErrorKind::argument_type, "expected an array of pixels; got {}.", value.to_string());
  }
  return *value.tensor();
}

// `file` is a path, or the file's content.
Value read_image(const Value& file, const nb::dict& arguments) {
  DecodeOptions options;
  assign_arguments(options, "read_image", *to_value(arguments).dict());
  options.check("read_image");
  return result_without_gil([&] {
    if (file.tensor() != nullptr) return decode_image(*file.tensor(), "the bytes given", options);
    if (file.text() == nullptr) {
      fail(ErrorKind::argument_type, "read_image takes a path or bytes; got {}.", file.to_string());
    }
    const std::string& path = *file.text();
    return decode_image(open_storage(path)->read(path, nullptr), path, options);
  });
}

Value transform(const Value& image, const Value& descriptions, int64_t seed, bool reference) {
  std::vector<Op> ops;
  for (const Value& each : items_of(descriptions)) ops.push_back(Op::from_description(each));
  const Backend backend = reference ? Backend::reference : Backend::vector;
  return result_without_gil([&] { return transform_image(array_in(image), ops, seed, backend); });
}

template <class Encode>
nb::bytes encoded(const Value& image, const Encode& encode) {
  const Field field{array_in(image)};
  const std::vector<uint8_t> file =
      result_without_gil([&] { return encode(frame_view(field, FieldKind::image, 0)); });
  return nb::bytes(file.data(), file.size());
}

STOKER_BINDINGS(images) {
  module.def("describe_ops", [] { return Value(describe_ops()); });
  module.def("check_op", [](const Value& description) {
    return result_without_gil([&] { return Op::from_description(description).description(); });
  });
  module.def("image_extensions", [] { return to_python_texts(image_extensions()); });
  module.def("check_schedule",
             [](const Value& description) { const Schedule checked(description); });
  module.def("read_image", &read_image, nb::arg("file").none(), nb::arg("options"));
  module.def("transform", &transform, nb::arg("image").none(), nb::arg("ops"), nb::arg("seed") = 0,
             nb::arg("reference") = false);
  module.def("encode_png", [](const Value& image) {
    return encoded(image, [](const ImageView& view) { return encode_png(view); });
  });
  module.def("encode_jpeg", [](const Value& image, int quality) {
    return encoded(image, [&](const ImageView& view) { return encode_jpeg(view, quality); });
  });
}

}  // namespace
}  // namespace stoker::python
