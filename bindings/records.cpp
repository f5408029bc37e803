// Writing shards, and detecting their format.
#include <nanobind/stl/string.h>

#include "base/fail.h"
#include "base/params/argument.h"
#include "base/text.h"
#include "binding.h"
#include "pipeline/pipeline_spec.h"
#include "record/catalog/manifest.h"
#include "record/fields/packed_fields.h"
#include "record/format/example.h"
#include "stoker/pipeline.h"

namespace stoker::python {
namespace {

std::vector<std::string> texts_in(const Value& list) {
  std::vector<std::string> texts;
  if (!Argument<std::vector<std::string>>::parse(list, texts)) {
    fail(ErrorKind::argument_type, "expected a list of names; got {}.", list.to_string());
  }
  return texts;
}

// The name of the format that an uncompressed file starts with, or an empty string.
std::string format_starting_with(const nb::bytes& start) {
  const FileBytes bytes(static_cast<const uint8_t*>(start.data()), start.size());
  for (const ShardFormat* format : {&kTfRecordFormat, &kTarFormat}) {
    if (format->recognises(bytes)) return format->name;
  }
  return {};
}

Value describe_packed_fields(const Schema& schema) {
  List entries;
  for (const FieldSpec& spec : schema.fields) entries.emplace_back(describe_packed_field(spec));
  return entries;
}

STOKER_BINDINGS(records) {
  module.def("encode_record", [](const Value& features) {
    const std::string record = frame_tfrecord(encode_example(*features.dict()));
    return nb::bytes(record.data(), record.size());
  });
  module.def("write_manifest", [](const Value& folder, const Value& names, bool is_tar,
                                  const Value& classes, const Value& fields) {
    without_gil([&] {
      write_manifest(is_tar ? kTarFormat : kTfRecordFormat, *folder.text(), texts_in(names),
                     texts_in(classes), *fields.list());
    });
  });
  module.def("describe_packed_fields", [](nb::handle core) {
    return describe_packed_fields(nb::cast<const Pipeline&>(core).spec()->schema);
  });
  module.def("shard_format", &format_starting_with);
}

}  // namespace
}  // namespace stoker::python
