#include "source/folder_source.h"

#include <algorithm>

#include "base/elements.h"

namespace stoker {

void FolderArguments::declare(Parameters& parameters) {
  parameters.required("path", path, "The folder.");
  choice.declare(parameters);
  parameters.optional("labels", labels, "False reads every file, with no label.");
  parameters.optional("extensions", extensions, "The endings of the file names that count.");
  captions.declare(parameters);
  storage.declare(parameters);
}

FolderSource::FolderSource(const FolderArguments& arguments, FolderOf content, FieldSpec file)
    : files_(arguments.path, arguments.storage) {
  std::vector<ListedFolder> folders = list(arguments, content);
  schema_.fields.push_back(std::move(file));
  if (arguments.labels && has_class_folders(folders, content)) {
    add_labelled(std::move(folders), content, arguments.choice);
  } else {
    for (ListedFolder& folder : folders) files_.add(std::move(folder));
    // Predictions can then still be named.
    if (arguments.choice.classes) schema_.fields[kFile].classes = *arguments.choice.classes;
  }
  if (captions_) {
    captions_->check(files_);
    schema_.fields.push_back({.name = "caption", .kind = FieldKind::text});
  }
}

std::vector<ListedFolder> FolderSource::list(const FolderArguments& arguments, FolderOf content) {
  const bool are_images = content == FolderOf::images;
  const std::vector<std::string> extensions =
      arguments.extensions.value_or(are_images ? image_extensions() : video_extensions());
  arguments.captions.check(source_of(content));
  if (arguments.captions.ending) {
    captions_.emplace(arguments.captions, source_of(content), noun_of(content));
  }
  std::vector<ListedFolder> folders =
      captions_ ? captions_->list(files_, extensions) : files_.list({has_extension(extensions)});
  if (has_class_folders(folders, content) || folders.front().files.size() > 0) return folders;
  if (are_images) refuse_video_files(files_);
  fail(ErrorKind::not_found, "{}: no {}s here or below; looked for names ending in {}.{}",
       files_.root(), noun_of(content), join(extensions),
       are_images ? "" : " stoker.clips reads folders of frames.");
}

void FolderSource::add_labelled(std::vector<ListedFolder> listing, FolderOf content,
                                const ClassChoice& choice) {
  ClassFolders found = ClassFolders::find(files_, std::move(listing), content, choice);
  if (choice.classes) std::ranges::stable_sort(found.folders, {}, &LabelledFolder::label);
  for (auto& [folder, label] : found.folders) {
    folder_labels_.push_back(label);
    files_.add(std::move(folder));
  }
  schema_.fields.push_back(FieldSpec::of_labels("label", std::move(found.classes)));
}

std::optional<uint64_t> FolderSource::sample_version(int64_t index) const {
  return captions_ ? captions_->version_with(files_, index) : files_.version(index);
}

void FolderSource::read(Sample& sample, const ReadContext& context) const {
  if (!folder_labels_.empty()) sample.fields[kLabel].set_integer(label(sample.index));
  if (const size_t caption = schema_.fields.size() - 1; captions_ && context.wanted[caption]) {
    sample.fields[caption].set_text(captions_->read(files_, sample.index, context.buffers));
  }
}

std::optional<Tensor> FolderSource::column(size_t field) const {
  if (field != kLabel || folder_labels_.empty()) return std::nullopt;
  return int64_column(size(), [&](int64_t index) { return label(index); });
}

}  // namespace stoker
