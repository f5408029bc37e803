#include "pipeline/video_field.h"

#include <algorithm>

#include "base/lists.h"
#include "pipeline/joined.h"
#include "source/video/field_choice.h"
#include "source/video/named_files.h"
#include "source/video/video_clips.h"

namespace stoker {
namespace {

struct VideoFieldArguments {
  std::vector<Value> parts;
  ClipArguments clips;
  std::optional<std::string> field;
  std::optional<std::string> root;
  StorageOptions storage;

  void declare(Parameters& parameters) {
    parameters.required("parts", parts, "The description of one pipeline.");
    clips.declare(parameters);
    parameters.optional("field", field, "The one that holds video files, or names them.");
    parameters.optional("root", root, "Where the relative paths in a field of text start.");
    storage.declare(parameters);
  }
};

const JoinedSource* as_joined(const PipelineSpec& spec) {
  return dynamic_cast<const JoinedSource*>(spec.source.get());
}

// Only the steps that choose the same rows in every epoch can be carried over to clips.
// Returns whether the rows are shuffled.
bool require_fixed_rows(const Value& pipeline) {
  bool is_shuffled = false;
  if (const List* parts = pipeline["source"]["parts"].list()) {
    for (const Value& part : *parts) is_shuffled |= require_fixed_rows(part);
  }
  for (const Value& step : *pipeline["steps"].list()) {
    const std::string& name = *step["step"].text();
    is_shuffled |= name == "shuffle";
    if (is_among(name, {"cache", "concat", "filter", "listed", "seed", "shuffle", "split"}))
      continue;
    if (name == "take" && !is_shuffled) continue;
    fail(ErrorKind::argument,
         "videos: {0}() must come after videos(), as in stoker.videos(rows, frames=8).{0}(...).",
         name);
  }
  return is_shuffled;
}

// By default a path starts where the source's own files are.
void add_roots(const Value& source, const PipelineSpec* spec, const VideoFieldArguments& arguments,
               int64_t first_row, std::vector<PathRoot>& roots) {
  if (const JoinedSource* joined = spec != nullptr ? as_joined(*spec) : nullptr) {
    for (const JoinedSource::Part& part : joined->parts()) {
      const PipelineSpec& own = *part.pipeline.spec();
      add_roots(own.source_description, &own, arguments, first_row + part.first, roots);
    }
    return;
  }
  if (!source["images"].is_null()) {
    return add_roots(source["images"], nullptr, arguments, first_row, roots);
  }
  PathRoot& root =
      roots.emplace_back(PathRoot{first_row, arguments.root.value_or(""), arguments.storage});
  if (root.storage.storage_options.is_null()) {
    root.storage.storage_options = source["storage_options"];
  }
  if (arguments.root) return;
  if (const std::string* folder = source["root"].text()) root.folder = *folder;
  const List given = items_of(source[source["path"].is_null() ? "pattern" : "path"]);
  if (given.empty() || given.front().text() == nullptr) return;
  const std::string& path = *given.front().text();
  const bool is_folder = is_url(path) ? name_part(path).find('.') == std::string_view::npos
                                      : open_storage(path)->is_known_folder(path);
  root.folder = is_folder ? path : folder_part(path);
}

VideoRows rows_of(const Pipeline& pipeline, const VideoFieldArguments& arguments) {
  const PipelineSpec& spec = *pipeline.spec();

  const bool is_shuffled = require_fixed_rows(pipeline.description());
  std::vector<int64_t> kept = members_of(*spec.order);
  if (is_shuffled) std::ranges::sort(kept);
  VideoRows rows{spec.source, choose_video_field(*spec.source, kept, arguments.field)};
  if (spec.schema.fields[rows.field].kind == FieldKind::text) {
    std::vector<PathRoot> roots;
    add_roots(spec.source_description, &spec, arguments, 0, roots);
    std::vector<int64_t> distinct = kept;
    std::ranges::sort(distinct);
    distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
    rows.source = std::make_shared<NamedFiles>(spec.source, rows.field, distinct, roots);
  } else if (arguments.root) {
    fail(ErrorKind::argument,
         "videos: root= is for a field of text, and '{}' holds files. Pass root= to the function "
         "that opens the rows.",
         spec.schema.fields[rows.field].name);
  }
  rows.kept = std::move(kept);
  return rows;
}

class VideoField final : public VideoClips {
 public:
  using Arguments = VideoFieldArguments;

  VideoField(const Pipeline& rows, const Arguments& arguments)
      : VideoClips(rows_of(rows, arguments), arguments.clips) {}
  explicit VideoField(const Arguments& arguments) : VideoField(only_part(arguments), arguments) {}

 private:
  static Pipeline only_part(const Arguments& arguments) {
    if (arguments.parts.size() != 1) fail(ErrorKind::state, "videos: expected one pipeline.");
    return Pipeline::from_description(arguments.parts.front());
  }
};

STOKER_SOURCE("video_field", VideoField);

}  // namespace

Pipeline clips_of_pipeline(const Pipeline& rows, Dict arguments) {
  arguments.emplace_back("parts", List{rows.description()});
  VideoFieldArguments parsed;
  const Tagged description{"video_field", assign_arguments(parsed, "videos", arguments)};
  return Pipeline(std::make_shared<PipelineSpec>(PipelineSpec::over(
      std::make_shared<VideoField>(rows, parsed), description.describe("source"))));
}

}  // namespace stoker
