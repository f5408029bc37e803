// Remote storage belongs to the host, which in Python means fsspec. Its client answers
//
//   call("look_up", [path, ...])           [None or [path, size, version], ...]
//   call("match", pattern)                 [[path, size, version], ...]
//   call("list", root)                     the paths of all files below it, without the root
//   call("children", folder)               the names directly in it
//   call("read", path)                     bytes
//   call("read", path, begin, end, size)   exactly those bytes of a file of that size
//
// and retries by itself until it has made no progress for as long as the timeout.
#pragma once

#include "storage/storage.h"

namespace stoker {

using ConnectToStorage = Handle (*)(const std::string& url, const StorageOptions& options);
void set_storage_connector(ConnectToStorage connect);

StoragePointer open_remote_storage(const std::string& url, const StorageOptions& options);

}  // namespace stoker
