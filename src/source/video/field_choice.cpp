#include "source/video/field_choice.h"

#include <algorithm>

#include "base/fail.h"
#include "base/lists.h"
#include "base/text.h"
#include "image/codec/formats.h"
#include "storage/file_tree.h"
#include "storage/video_names.h"

namespace stoker {
namespace {

constexpr size_t kRowsTriedForVideo = 4;

using Fields = std::vector<size_t>;

bool may_hold_video(const FieldSpec& field) {
  return field.is_string() || field.kind == FieldKind::image;
}

bool starts_as_video(FileBytes file) {
  if (has_image_signature(file)) return false;  // AVIF and HEIC start as MP4 does.
  const auto has_box = [&](std::string_view type) { return holds_at(file, 4, type); };
  return has_box("ftyp") || has_box("moov") || has_box("mdat") || has_box("wide") ||
         holds_at(file, 0, "\x1A\x45\xDF\xA3") || holds_at(file, 8, "AVI ");
}

// Those of `fields` that show a video in the first row that shows any.
Fields with_video_content(const Source& source, std::span<const int64_t> rows,
                          const Fields& fields) {
  const Schema& schema = source.schema();
  std::vector<bool> wanted(schema.fields.size());
  for (const size_t field : fields) wanted[field] = true;
  BufferPool buffers;
  Fields found;
  for (size_t i = 0; found.empty() && i < std::min(rows.size(), kRowsTriedForVideo); ++i) {
    Sample row;
    row.start(schema, rows[i]);
    try {
      source.reader({buffers, wanted})->read(row);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::decode && error.kind() != ErrorKind::not_found) throw;
      continue;
    }
    std::ranges::copy_if(fields, std::back_inserter(found), [&](size_t field) {
      const Tensor& value = file_in(row.fields[field]);
      if (schema.fields[field].kind != FieldKind::text) return starts_as_video(value.bytes());
      const std::string_view text = value.text();
      return text.find('.') != std::string_view::npos &&
             names_video(text.substr(0, text.find_last_not_of(" \t\r\n") + 1));
    });
  }
  return found;
}

// What needs no reading comes first, since a file may be large and remote.
Fields likely_video_fields(const Source& source, std::span<const int64_t> rows) {
  const std::vector<FieldSpec>& specs = source.schema().fields;
  Fields named;
  Fields files;
  Fields texts;
  for (size_t i = 0; i < specs.size(); ++i) {
    if (!may_hold_video(specs[i])) continue;
    (specs[i].kind == FieldKind::text ? texts : files).push_back(i);
    if (specs[i].kind == FieldKind::bytes && is_named_video(specs[i].name)) named.push_back(i);
  }
  if (!named.empty()) return named;
  if (rows.empty()) return files;
  const std::string first = source.name(rows.front());
  if (!files.empty() && names_video(first)) return {files.front()};
  // A file's name may stand beside its bytes, so text counts only where no bytes do.
  if (Fields found = with_video_content(source, rows, files); !found.empty()) return found;
  if (Fields found = with_video_content(source, rows, texts); !found.empty()) return found;
  // The first files may be missing or damaged, which reading them will report.
  const bool may_be_damaged =
      files.size() == 1 && !has_extension(image_extensions())(first) &&
      (specs[files[0]].kind == FieldKind::bytes || source.has_ranges(files[0]));
  return may_be_damaged ? files : Fields();
}

}  // namespace

const Tensor& file_in(const Field& field) {
  return field.files().empty() ? field.tensor : field.files().front().bytes;
}

size_t choose_video_field(const Source& source, std::span<const int64_t> rows,
                          const std::optional<std::string>& asked) {
  const Schema& schema = source.schema();
  if (schema.first_of(FieldKind::clip) && !asked) {
    fail(ErrorKind::argument, "videos: the samples are clips already.");
  }
  if (asked) {
    const size_t field = schema.require(*asked, "videos");
    if (may_hold_video(schema.fields[field])) return field;
    fail(ErrorKind::argument, "videos: '{}' is of the kind '{}', so it holds no files or paths.",
         *asked, name_of(schema.fields[field].kind));
  }
  const Fields found = likely_video_fields(source, rows);
  if (found.size() == 1) return found.front();
  if (found.empty()) {
    fail(
        ErrorKind::argument,
        "videos: no field seems to hold video files or their paths. Choose one with field=, of {}.",
        join(mapped(schema.fields, &FieldSpec::name)));
  }
  fail(ErrorKind::argument, "videos: several fields hold videos. Choose one with field=, of {}.",
       join(mapped(found, [&](size_t field) { return schema.fields[field].name; })));
}

}  // namespace stoker
