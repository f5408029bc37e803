// Remote storage belongs to the host, which in Python means fsspec. Its client answers
//
//   call("look_up", [path, ...])           [None or [path, size, version], ...]
//   call("match", pattern)                 [[path, size, version], ...]
//   call("list", root)                     the paths of all files below it, without the root
//   call("children", folder)               the names directly in it
//   call("read", path)                     bytes
//   call("read_into", path, begin, size, buffer)
//       fills the buffer from that offset of a file of that size, or else returns those bytes
//   call("version", path)                  a text that changes with the content, or ""
//
// and retries by itself until it has made no progress for as long as the timeout.
#pragma once

#include "storage/storage.h"

namespace stoker {

using ConnectToStorage = Handle (*)(const std::string& url, const StorageOptions& options);
void set_storage_connector(ConnectToStorage connect);

StoragePointer open_remote_storage(const std::string& url, const StorageOptions& options);

}  // namespace stoker
