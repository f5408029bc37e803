#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "storage/storage.h"

namespace stoker {

// Expands braces as a shell does: "a-{08..10}.{x,y}" gives six names. Other braces are kept.
std::vector<std::string> expand_braces(const std::string& pattern);

bool has_wildcards(std::string_view pattern);

// Whether it has wildcards or braces, or ends in a count as in "train@128".
bool stands_for_many(const std::string& pattern);

// Returns the files that the patterns match, in the patterns' order, and then by name. A pattern
// may have braces and wildcards, or end in TensorFlow's "@count". Throws if a name is missing or a
// wildcard matches nothing.
std::vector<FileEntry> find_files(const Storage& storage, const std::vector<std::string>& patterns);

// The same for names that are not patterns.
std::vector<FileEntry> require_files(const Storage& storage, const std::vector<std::string>& paths);

}  // namespace stoker
