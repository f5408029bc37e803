// The read-only views through which Python asks what a pipeline means.
#include "pipeline/info.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "base/text.h"
#include "binding.h"
#include "sample/inference.h"

namespace stoker::python {
namespace {

// None for an extent that is not known.
std::optional<std::vector<std::optional<int64_t>>> extents_of(const FieldSpec& field) {
  if (!field.type.shape) return std::nullopt;
  std::vector<std::optional<int64_t>> extents;
  for (const int64_t extent : *field.type.shape) {
    extents.push_back(extent < 0 ? std::nullopt : std::optional(extent));
  }
  return extents;
}

void bind_field_info(nb::module_& module) {
  using Field = const FieldSpec&;
  nb::class_<FieldSpec>(module, "FieldInfo")
      .def_prop_ro("name", [](Field field) { return to_python_text(field.name); })
      .def_prop_ro("kind", [](Field field) { return std::string(name_of(field.kind)); })
      .def_prop_ro("is_guess", [](Field field) { return field.origin == KindOrigin::guess; })
      .def_prop_ro(
          "dtype",
          [](Field field) { return Argument<std::optional<DType>>::dump(field.type.dtype); })
      .def_prop_ro("shape", &extents_of)
      .def_prop_ro("classes", [](Field field) { return to_python_texts(field.classes.list()); })
      .def_prop_ro("is_raster", &FieldSpec::is_raster)
      .def_prop_ro("is_image", &FieldSpec::is_image)
      .def_prop_ro("is_annotation", &FieldSpec::is_annotation)
      .def_prop_ro("is_string", &FieldSpec::is_string)
      .def_ro("ragged", &FieldSpec::ragged)
      .def_ro("padding", &FieldSpec::padding)
      .def_ro("selected", &FieldSpec::selected)
      .def_ro("per_object", &FieldSpec::per_object)
      .def_prop_ro("is_named_per_object",
                   [](Field field) { return is_named_per_object(field.name); })
      .def_ro("ignore", &FieldSpec::ignore)
      .def_ro("mirrored", &FieldSpec::mirrored)
      .def_ro("converted_boxes", &FieldSpec::converted_boxes);
}

STOKER_BINDINGS(info) {
  using Info = const PipelineInfo&;
  bind_field_info(module);
  nb::class_<PipelineInfo>(module, "PipelineInfo")
      .def_prop_ro("source", &PipelineInfo::source)
      .def_prop_ro("source_size", &PipelineInfo::source_size)
      .def("source_argument", &PipelineInfo::source_argument)
      .def_prop_ro("fields", &PipelineInfo::fields, nb::rv_policy::copy)
      .def_prop_ro("classes", [](Info info) { return to_python_texts(info.classes().list()); })
      .def(
          "columns",
          [](Info info, bool marks_bad_samples) {
            return to_python_texts(info.columns(marks_bad_samples));
          },
          nb::arg("marks_bad_samples") = false)
      .def_prop_ro("nesting", [](Info info) { return Value(info.nesting(false)); })
      .def_prop_ro("nesting_with_valid", [](Info info) { return Value(info.nesting(true)); })
      .def_prop_ro("has_selection", &PipelineInfo::has_selection)
      .def_prop_ro("ops", [](Info info) { return Value(info.ops()); })
      .def_prop_ro("calls_user_code", &PipelineInfo::calls_user_code)
      .def_prop_ro("is_scheduled", &PipelineInfo::is_scheduled)
      .def_prop_ro("samples", &PipelineInfo::samples)
      .def_prop_ro("batches", &PipelineInfo::batches)
      .def_prop_ro("batch_size", &PipelineInfo::batch_size)
      .def_prop_ro("has_full_batches", &PipelineInfo::has_full_batches)
      .def_prop_ro("has_buckets", &PipelineInfo::has_buckets)
      .def_prop_ro("is_shuffled", &PipelineInfo::is_shuffled)
      .def_prop_ro("sampler", &PipelineInfo::sampler)
      .def_prop_ro("seed", &PipelineInfo::seed)
      .def_prop_ro("sharding", [](Info info) { return std::string(name_of(info.sharding())); })
      .def_prop_ro("rank", &PipelineInfo::rank)
      .def_prop_ro("world", &PipelineInfo::world);
}

}  // namespace
}  // namespace stoker::python
