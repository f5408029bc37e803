// Zip files as folders. A path goes on through a file whose name ends in .zip, as in
// data.zip/train/cat/1.jpg, and that member is read in place. The zip file's own path is both a
// file, to look_up() and read(), and a folder, to list() and children().
#pragma once

#include <string_view>

#include "storage/storage.h"

namespace stoker {

StoragePointer with_zip_files(StoragePointer storage);

bool has_zip_ending(std::string_view name);

// Whether any part of `path` has that ending. It may still be a folder with such a name.
bool names_zip_file(const std::string& path);

}  // namespace stoker
