// Addresses can hold secrets: a password or token before the "@", and a signature in the query.
// Every address that stoker prints or saves goes through this file, which writes "..." for them.
#pragma once

#include <string>
#include <string_view>

namespace stoker {

// Returns `text` with the secrets of every address in it left out. Errors and warnings do this to
// their messages themselves.
std::string hide_secrets(std::string_view text);

// The same for a single address, which may end in punctuation. Addresses that differ only in their
// signatures give the same result. A local path is unchanged.
std::string printable_address(std::string_view address);

// Whether `path` starts with a protocol, as in s3://, or with a chain such as simplecache::s3://.
bool is_url(std::string_view path);

}  // namespace stoker
