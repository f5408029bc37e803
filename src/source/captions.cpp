#include "source/captions.h"

#include <algorithm>
#include <utility>

#include "base/encodings.h"
#include "base/fail.h"
#include "base/lists.h"
#include "base/random.h"
#include "base/system/thread_context.h"
#include "base/text.h"
#include "stoker/warning.h"

namespace stoker {
namespace {

constexpr size_t kLargestCaption = 1 << 20;

bool is_in_sorted(const NameList& names, std::string_view name) {
  size_t low = 0;
  for (size_t high = names.size(); low < high;) {
    const size_t middle = (low + high) / 2;
    if (names[middle] < name) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low < names.size() && names[low] == name;
}

std::string caption_in(std::string_view bytes, const std::optional<std::string>& encoding) {
  if (bytes.size() > kLargestCaption) {
    fail(ErrorKind::decode, "the file has {} bytes; the limit for a caption is {}.",
         with_commas(std::ssize(bytes)), with_commas(kLargestCaption));
  }
  const std::optional<std::string> converted = converted_to_utf8(bytes, encoding);
  std::string_view text = converted ? *converted : bytes;
  if (const size_t end = std::min(valid_utf8_size(text), text.find('\0')); end < text.size()) {
    fail(ErrorKind::decode,
         "line {} is not UTF-8 text. Pass the encoding= that the captions were saved in, such as "
         "'windows-1252', 'shift_jis', 'gbk' or 'utf-16le'.",
         std::ranges::count(text.substr(0, end), '\n') + 1);
  }
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kBlanks = " \t\r\n\x1a";  // DOS ended a file with the last.
  while (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  std::string caption;
  for (size_t i = 0; i < text.size(); ++i) {
    const std::string_view rest = text.substr(i);
    if (rest.starts_with("\r\n") || rest.starts_with("\r\r\n")) continue;
    caption += text[i] == '\r' ? '\n' : text[i];
  }
  return caption;
}

}  // namespace

void CaptionChoice::declare(Parameters& parameters) {
  parameters.optional("captions", ending, "The ending of the text file beside each image.");
  parameters.optional("missing_caption", missing, "The caption of an image that has no such file.");
  parameters.optional("encoding", encoding, "That of captions with no byte order mark.");
}

void CaptionChoice::check(std::string_view owner) const {
  if (!ending && (missing || encoding)) {
    fail(ErrorKind::argument, "{}: missing_caption= and encoding= need captions=.", owner);
  }
}

Captions::Captions(CaptionChoice choice, std::string_view owner, std::string noun)
    : choice_(std::move(choice)), noun_(std::move(noun)) {
  std::string& ending = choice_.ending.value();
  if (ending.find('.') == std::string::npos) ending.insert(0, ".");
  if (ending.ends_with('.') || has_extension(image_extensions())(ending)) {
    fail(ErrorKind::argument,
         "{}: captions must be the ending of text files, such as '.txt'; got '{}'.", owner, ending);
  }
  try {
    converted_to_utf8("", choice_.encoding);
  } catch (const Error&) {
    fail(ErrorKind::argument, "{}: there is no encoding='{}'.", owner, choice_.encoding.value());
  }
  is_caption_ = [lower = lower_case(ending)](std::string_view name) {
    return name.size() > lower.size() &&
           lower_case(name.substr(name.size() - lower.size())) == lower;
  };
  endings_ = {ending};
}

std::vector<ListedFolder> Captions::list(const FileTree& files,
                                         const std::vector<std::string>& extensions) {
  const auto is_sample = has_extension(extensions);
  std::vector<ListedFolder> listing =
      files.list({[&](std::string_view name) { return is_sample(name) || is_caption_(name); }});
  for (ListedFolder& folder : listing) {
    std::vector<std::string_view> images;
    std::vector<std::string_view> captions;
    for (size_t i = 0; i < folder.files.size(); ++i) {
      const std::string_view name = folder.files[i];
      if (!is_caption_(name)) {
        images.push_back(name);
        continue;
      }
      captions.push_back(name);
      const std::string ending(name.substr(name.size() - endings_.front().size()));
      if (!is_among(ending, endings_)) endings_.push_back(ending);
    }
    by_folder_[join_path(folder.path, "")] = NameList(captions);
    folder.files = NameList(images);
  }
  return listing;
}

void Captions::check(const FileTree& images) const {
  int64_t lacking = 0;
  int64_t example = 0;
  for (int64_t i = 0; i < images.size(); ++i) {
    check_interrupt_at(i);
    if (!path_of(images, i) && lacking++ == 0) example = i;
  }
  if (choice_.missing || lacking == 0) return;
  if (lacking == images.size()) {
    fail(ErrorKind::not_found, "{}: no {}, such as {}, has a caption of its name that ends in {}.",
         images.root(), noun_, images.relative_path(example), endings_.front());
  }
  warn(
      fmt::format("{}: {} {}(s), such as {}, have no caption, and are bad samples. Pass "
                  "missing_caption=\"\" to give them an empty one.",
                  images.root(), with_commas(lacking), noun_, images.relative_path(example)));
}

std::optional<std::string> Captions::path_of(const FileTree& images, int64_t index) const {
  const std::string image = images.relative_path(index);
  const std::string_view folder = folder_part(image);
  const std::string_view name = name_part(image);
  const NameList& captions = by_folder_.find(folder)->second;
  for (const std::string_view stem : {name, name.substr(0, name.rfind('.'))}) {
    for (const std::string& ending : endings_) {
      const std::string caption = std::string(stem) + ending;
      if (is_in_sorted(captions, caption))
        return images.root() + "/" + std::string(folder) + caption;
    }
  }
  return std::nullopt;
}

std::optional<uint64_t> Captions::version_with(const FileTree& images, int64_t index) const {
  const std::optional<uint64_t> image = images.version(index);
  const std::optional<std::string> path = path_of(images, index);
  if (!image || !path) return image;
  const std::optional<uint64_t> caption = images.storage().version_of(*path);
  return caption ? std::optional(make_key(*image, *caption)) : std::nullopt;
}

std::string Captions::read(const FileTree& images, int64_t index, BufferPool& buffers) const {
  const std::optional<std::string> path = path_of(images, index);
  if (!path && choice_.missing) return *choice_.missing;
  const std::string image = images.path(index);
  if (!path) {
    const std::string_view name = name_part(image);
    fail(ErrorKind::not_found,
         "{}: its caption, {}{}, is missing. Pass missing_caption=\"\" to give such {}s an "
         "empty one.",
         image, name.substr(0, name.rfind('.')), endings_.front(), noun_);
  }
  const Tensor content = images.storage().read(*path, &buffers);
  return naming_errors([&] { return join_path(folder_part(image), name_part(*path)); },
                       [&] { return caption_in(content.text(), choice_.encoding); });
}

}  // namespace stoker
