#include "source/video/video_clips.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "base/elements.h"
#include "base/lists.h"
#include "base/system/system.h"
#include "sample/video_clip.h"
#include "source/scan.h"
#include "source/video/field_choice.h"
#include "storage/video_names.h"

namespace stoker {
namespace {

constexpr std::string_view kOwner = "videos";
constexpr int kRemoteIndexingThreads = 32;  // They mostly wait for storage.

// Of "75.5", "1:15.5" or "00:01:15.5". It is negative for any other text.
double seconds_in_text(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  const char* end = text.data() + text.size();
  double seconds = 0;
  const char* next = text.data();
  for (int parts = 0; parts < 3; ++parts, ++next) {
    double part = 0;
    const std::from_chars_result read = std::from_chars(next, end, part);
    if (read.ec != std::errc() || part < 0) break;
    seconds = 60 * seconds + part;
    next = read.ptr;
    if (next == end) return seconds;
    if (*next != ':') break;
  }
  return -1;
}

}  // namespace

void ClipArguments::declare(Parameters& parameters) {
  choice.declare(parameters);
  parameters.optional("start", start, "Seconds before which nothing is used, or a field of them.");
  parameters.optional("end", end, "Seconds from which nothing is used, or a field of them.");
  parameters.optional("stream", stream, "Which of a file's video streams is read.", at_least(0));
  decode.declare(parameters);
}

VideoClips::VideoClips(VideoRows rows, ClipArguments arguments)
    : rows_(std::move(rows)), arguments_(std::move(arguments)) {
  choice_.check(kOwner);
  // A table takes its files for images, and may have been told their colour.
  const FieldSpec& files = rows_.source->schema().fields[rows_.field];
  if (files.is_raster() && arguments_.decode == DecodeOptions()) arguments_.decode = files.decode;
  check_video_options(arguments_.decode, kOwner);
  video::backend();  // Without FFmpeg, one error comes now instead of one for each file.
  declare_fields();
  if (choice_.sampling == VideoSampling::windows) count_windows();
}

VideoClips::VideoClips(const VideoClips& other, std::shared_ptr<const Source> rows)
    : rows_{std::move(rows), other.rows_.field, other.rows_.kept},
      arguments_(other.arguments_),
      window_ends_(other.window_ends_) {
  schema_ = other.schema_;
}

std::shared_ptr<const Source> VideoClips::over(std::shared_ptr<const Source> rows) const {
  return std::shared_ptr<const Source>(new VideoClips(*this, std::move(rows)));
}

size_t VideoClips::own_field(size_t row_field) const {
  return row_field == rows_.field ? kClip : row_field + (row_field < rows_.field ? 1 : 0);
}

void VideoClips::declare_fields() {
  schema_ = rows_.source->schema();
  for (const Value* time : {&arguments_.start, &arguments_.end}) {
    if (time->text() != nullptr) {
      schema_.fields[schema_.require(*time->text(), kOwner)].selected = false;
    } else if (!time->is_null() && !(number_in(*time) >= 0)) {
      fail(ErrorKind::argument, "{}: start and end are seconds, or the names of fields; got {}.",
           kOwner, time->to_string());
    }
  }
  const auto files = schema_.fields.begin() + static_cast<ptrdiff_t>(rows_.field);
  std::rotate(schema_.fields.begin(), files, files + 1);
  FieldSpec& clip = schema_.fields[kClip];
  const ClassNames classes = clip.classes;
  clip.name.clear();
  const auto free_name = [&](std::string name) {
    while (schema_.find(name)) name.insert(0, "clip_");
    return name;
  };
  clip = FieldSpec::of_files(free_name("clip"), FieldKind::clip, arguments_.decode);
  clip.classes = classes;
  if (clip.type.shape) (*clip.type.shape)[0] = choice_.frames;
  const auto add = [&](const char* name, DType dtype, const Shape& shape) {
    schema_.fields.push_back({.name = free_name(name), .type = {dtype, shape}, .selected = false});
  };
  add("video", DType::int64, {});
  add("start", DType::int64, {});
  add("frame_numbers", DType::int64, {choice_.frames});
  add("timestamps", DType::float64, {choice_.frames});
  add("mask", DType::boolean, {choice_.frames});
}

std::vector<bool> VideoClips::fields_for_opening() const {
  const Schema& schema = rows_.source->schema();
  std::vector<bool> wanted(schema.fields.size());
  wanted[rows_.field] = !rows_.source->has_ranges(rows_.field);
  for (const Value* time : {&arguments_.start, &arguments_.end}) {
    if (time->text() != nullptr) wanted[schema.require(*time->text(), kOwner)] = true;
  }
  return wanted;
}

Tensor VideoClips::read_field(int64_t row, size_t field) const {
  const Schema& schema = rows_.source->schema();
  std::vector<bool> wanted(schema.fields.size());
  wanted[field] = true;
  Sample sample;
  sample.start(schema, row);
  rows_.source->reader({own_buffers_, wanted})->read(sample);
  return file_in(sample.fields[field]);
}

video::VideoFile VideoClips::file_of(const Sample& row) const {
  const std::optional<int> stream = arguments_.stream;
  if (!rows_.source->has_ranges(rows_.field)) {
    return video::VideoFile(file_in(row.fields[rows_.field]), stream);
  }
  FileRange range = rows_.source->range_of(row.index, rows_.field);
  if (range.storage) return video::VideoFile(std::move(range), stream);
  return video::VideoFile(read_field(row.index, rows_.field), stream);
}

VideoClips::OpenVideo VideoClips::open_video(const Sample& row) const {
  video::VideoFile file = file_of(row);
  video::IndexPointer index = video::index_of(file);
  const Stretch stretch(*index, seconds_in(arguments_.start, row), seconds_in(arguments_.end, row));
  return {std::move(file), std::move(index), stretch};
}

std::optional<double> VideoClips::seconds_in(const Value& given, const Sample& row) const {
  if (given.is_null()) return std::nullopt;
  if (given.text() == nullptr) return number_in(given);
  const size_t field = row.schema->require(*given.text(), kOwner);
  const Tensor& value = row.fields[field].tensor;
  const double seconds = row.schema->fields[field].is_string() ? seconds_in_text(value.text())
                         : value.shape.elements() == 1         ? number_in(element_at(value, 0))
                                                               : -1;
  if (!(seconds >= 0)) fail(ErrorKind::decode, "its '{}' is no number of seconds.", *given.text());
  return seconds;
}

// A video that cannot be opened gets one clip, which reports that when it is read.
void VideoClips::count_windows() {
  window_ends_.assign(rows_.size(), 1);
  const std::vector<int64_t> rows = rows_.kept.value_or(indices_between(0, rows_.size()));
  const int least = access() == Access::remote ? kRemoteIndexingThreads : 1;
  const ScanOptions options{"Indexing videos", fields_for_opening(),
                            std::max(default_thread_count(), least)};
  scan(*rows_.source, rows, options, [&](ScanPart& part) {
    while (part.next()) {
      try {
        window_ends_[part.row()] = choice_.windows_in(open_video(part.read()).stretch);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::decode && error.kind() != ErrorKind::not_found) throw;
      }
    }
  });
  std::partial_sum(window_ends_.begin(), window_ends_.end(), window_ends_.begin());
}

int64_t VideoClips::size() const { return first_clip_of(rows_.size()); }

int64_t VideoClips::first_clip_of(int64_t video) const {
  if (window_ends_.empty()) return video * choice_.clips;
  return video == 0 ? 0 : window_ends_[video - 1];
}

int64_t VideoClips::video_at(int64_t index) const {
  if (window_ends_.empty()) return index / choice_.clips;
  return std::ranges::upper_bound(window_ends_, index) - window_ends_.begin();
}

// Ranges are fetched one by one, so only rows that are read whole gain from staying in blocks.
std::optional<ShardLayout> VideoClips::shard_layout() const {
  std::optional<ShardLayout> layout = rows_.source->shard_layout();
  if (!layout || (layout->page_bytes == 0 &&
                  (access() != Access::remote || rows_.source->has_ranges(rows_.field)))) {
    return std::nullopt;
  }
  if (rows_.kept && !std::ranges::is_sorted(*rows_.kept))
    layout->shard_ends = {rows_.source->size()};
  for (int64_t& end : layout->shard_ends) {
    end = first_clip_of(
        rows_.kept ? std::ranges::lower_bound(*rows_.kept, end) - rows_.kept->begin() : end);
  }
  std::vector<int64_t>& ends = layout->shard_ends;
  ends.erase(std::unique(ends.begin(), ends.end()), ends.end());
  std::erase(ends, 0);
  const int64_t clips = size() / std::max<int64_t>(rows_.size(), 1);
  if (clips > 1) {
    layout->page_bytes = std::max(layout->page_bytes, layout->sample_bytes);
    layout->sample_bytes = layout->sample_bytes / clips + 1;
  }
  return layout;
}

// Rows that spell one file's path in different ways must still be grouped by it.
std::string VideoClips::name(int64_t index) const {
  std::string name = rows_.source->name(row_at(index));
  for (size_t at = 0; rows_.kept && (at = name.find("/./")) != std::string::npos;)
    name.erase(at, 2);
  return rows_.kept && name.starts_with("./") ? name.substr(2) : name;
}

std::string VideoClips::locate(int64_t index) const {
  const int64_t row = row_at(index);
  std::string place = rows_.source->locate(row);
  if (!rows_.kept) return place;  // A folder has no rows.
  if (place == rows_.source->name(row)) {
    return rows_.source->size() > 1 && names_video(place)
               ? fmt::format("{} (row {})", place, with_commas(row))
               : place;
  }
  const Schema& schema = rows_.source->schema();
  const std::optional<size_t> key = schema.find("key");
  if (!key || schema.fields[*key].kind != FieldKind::text) return place;
  try {
    return fmt::format("{} ({})", place, read_field(row, *key).text());
  } catch (const Error&) {
    return place;
  }
}

std::string VideoClips::command_line_name() const {
  return rows_.size() == rows_.source->size() ? rows_.source->command_line_name() : "";
}

std::optional<uint64_t> VideoClips::sample_version(int64_t index) const {
  return rows_.source->sample_version(row_at(index));
}

std::optional<Tensor> VideoClips::column(size_t field) const {
  if (field == added(kVideo)) return int64_column(size(), [&](int64_t i) { return video_at(i); });
  if (field > added(kVideo) || field == kClip) return std::nullopt;
  const std::optional<Tensor> rows = rows_.source->column(field <= rows_.field ? field - 1 : field);
  if (!rows) return std::nullopt;
  Tensor clips = Tensor::allocate(rows->dtype, rows->shape.without_leading().with_leading(size()));
  for (int64_t index = 0; index < size(); ++index) {
    const Tensor row = rows->row(row_at(index));
    std::memcpy(clips.row(index).data, row.data, row.size_in_bytes());
  }
  return clips;
}

}  // namespace stoker
