// What python/stoker/_recording asks of the engine.
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/fail.h"
#include "base/params/argument.h"
#include "base/system/system.h"
#include "engine/recording_renderer.h"
#include "host.h"
#include "image/codec/jpeg/header.h"

namespace stoker::python {
namespace {

using ByteArray = nb::ndarray<const uint8_t, nb::c_contig, nb::device::cpu>;

// A view, which is valid while the array is.
Tensor borrowed(const ByteArray& array, DType dtype, const Shape& shape) {
  const Tensor tensor{dtype, shape,
                      reinterpret_cast<std::byte*>(const_cast<uint8_t*>(array.data())), nullptr};
  if (tensor.size_in_bytes() != array.size()) {
    fail(ErrorKind::shape, "{} bytes do not have the shape {}.", array.size(), shape.to_string());
  }
  return tensor;
}

// The width, height, channels and orientation of a JPEG that libjpeg is sure to decode.
std::optional<std::tuple<int, int, int, int>> inspect_jpeg(const ByteArray& array) {
  const std::span file(array.data(), array.size());
  const std::optional<jpeg::Header> header = jpeg::parse_whole_file(file);
  if (!header) return std::nullopt;
  try {
    return std::tuple(header->size.width, header->size.height, header->component_count,
                      int{probe(file, INT64_MAX).orientation});
  } catch (const Error&) {
    return std::nullopt;
  }
}

// Gathers the arguments of one call of RecordingRenderer::render(), and keeps their memory alive.
class RenderCall {
 public:
  explicit RenderCall(RecordingRenderer& renderer) : renderer_(renderer) {}

  // An image is a RecordedImage, or (file, channels), or (pixels, channels, width, height).
  void add_image(nb::handle image) {
    RecordedJob& job = jobs_.emplace_back();
    if (nb::isinstance<EngineObject>(image)) {
      auto opened =
          std::dynamic_pointer_cast<const RecordedImage>(nb::cast<EngineObject>(image).handle);
      if (!opened) throw nb::type_error("expected an image.");
      job.open = [opened] { return opened; };
      return;
    }
    const ByteArray& bytes = arrays_.emplace_back(nb::cast<ByteArray>(image[0]));
    const int channels = nb::cast<int>(image[1]);
    if (nb::len(image) == 2) {
      const Tensor file = borrowed(bytes, DType::uint8, {static_cast<int64_t>(bytes.size())});
      job.open = [file, channels] { return RecordedImage::of_file(file, channels); };
    } else {
      const Tensor pixels = borrowed(bytes, DType::uint8,
                                     {nb::cast<int>(image[3]), nb::cast<int>(image[2]), channels});
      job.open = [pixels] { return RecordedImage::of_pixels(pixels); };
    }
  }

  // An output is (dtype, shape, whether planar, bytes to write into or None, rows). Each row is the
  // number of an image and its steps.
  nb::object add_output(nb::handle output) {
    DType dtype{};
    if (!Argument<DType>::parse(text_of(output[0]), dtype))
      throw nb::type_error("expected a dtype.");
    Shape shape;
    for (const nb::handle extent : output[1]) shape.push_back(nb::cast<int64_t>(extent));
    const Layout layout = nb::cast<bool>(output[2]) ? Layout::nchw : Layout::nhwc;
    const nb::object given = output[3];
    const Tensor whole =
        given.is_none()
            ? renderer_.lease(dtype, shape)
            : borrowed(arrays_.emplace_back(nb::cast<ByteArray>(given, false)), dtype, shape);
    const auto count = static_cast<int64_t>(nb::len(nb::handle(output[4])));
    const Tensor rows{
        dtype, {count, shape.elements() / std::max<int64_t>(count, 1)}, whole.data, whole.owner};
    int64_t number = 0;
    for (const nb::handle row : output[4]) {
      jobs_.at(nb::cast<size_t>(row[0]))
          .views.push_back({items_of(to_value(row[1])), layout, rows.row(number++)});
    }
    if (!given.is_none()) return given;
    return renderer_.cuda() ? nb::cast(DeviceArray{whole, *renderer_.cuda()}) : to_numpy(whole);
  }

  std::vector<DecodeFailure> run() {
    return result_without_gil([&] { return renderer_.render(jobs_); });
  }

 private:
  RecordingRenderer& renderer_;
  std::vector<ByteArray> arrays_;
  std::vector<RecordedJob> jobs_;
};

STOKER_BINDINGS(recordings) {
  module.def("inspect_jpeg", &inspect_jpeg);

  nb::class_<RecordingRenderer>(module, "RecordingRenderer")
      .def(
          "__init__",
          [](RecordingRenderer* self, std::optional<int> threads,
             const std::optional<std::string>& cache_name, std::optional<int> cuda) {
            without_gil([&] {
              new (self) RecordingRenderer(
                  {threads ? *threads : default_thread_count(), cache_name, cuda});
            });
          },
          nb::arg("threads").none(), nb::arg("cache_name") = nb::none(),
          nb::arg("cuda") = nb::none())
      // Returns the arrays, and the number and cause of each image that could not be decoded.
      .def("render",
           [](RecordingRenderer& self, const nb::list& images, const nb::list& outputs) {
             RenderCall call(self);
             for (const nb::handle image : images) call.add_image(image);
             nb::list arrays;
             for (const nb::handle output : outputs) arrays.append(call.add_output(output));
             return std::tuple(arrays, call.run());
           })
      .def("flush", [](RecordingRenderer& self) { without_gil([&] { self.flush(); }); });
}

}  // namespace
}  // namespace stoker::python
