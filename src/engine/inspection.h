// A source's samples as they are stored, for the commands that check and repack them.
#pragma once

#include <span>

#include "source/source.h"

namespace stoker {

// Reads and decodes each sample. Gives {"digest", "width", "height", "label"}, each an int64 tensor
// with a row a sample; "classes", which the labels stand for; and "errors", a list of [row,
// message]. The digest is of the pixels, or of all but the label where there are none. The label is
// -1 unless it is one whole number.
Dict inspect_samples(const Source& source, std::span<const int64_t> indices, int threads);

// Changes whenever a field of the sample does. It decodes no file, and is 0 for a bad sample.
uint64_t sample_digest(const Source& source, int64_t index, BufferPool& buffers);

// The named fields: each a text, a tensor, or a list of encoded files. Empty if a mask has first to
// be turned or resized.
Dict read_as_stored(const Source& source, int64_t index, const List& names, BufferPool& buffers);

}  // namespace stoker
