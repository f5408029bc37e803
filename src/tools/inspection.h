// A source's samples as they are stored, for the commands that check and repack them.
#pragma once

#include <span>

#include "source/source.h"

namespace stoker {

// Reads and decodes each sample. Gives {"digest", "width", "height", "label", "is_unlabelled"},
// each an int64 tensor with a row a sample; "classes", which the labels stand for; and "errors", a
// list of [row, message]. The digest is of the pixels, or of all but the label where there are
// none. The label is -1 unless it is one whole number, and a negative one marks no class.
// The field `unread`, if there is one, is left to the caller.
Dict inspect_samples(const Source& source, std::span<const int64_t> indices, int threads,
                     std::optional<size_t> unread = {});

// Gives {"values", "digest"}, and decodes nothing. The values are the source's fields by name, each
// a text, a tensor or a list of encoded files, without any that has first to be turned or resized.
// The digest changes whenever a field does.
Dict read_as_stored(const Source& source, int64_t index, BufferPool& buffers);

}  // namespace stoker
