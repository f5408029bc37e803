// The members of a tar file: ustar, pax and GNU.
#pragma once

#include <optional>
#include <string>

#include "image/codec/bytes.h"
#include "record/format/tar_keys.h"
#include "storage/byte_window.h"

namespace stoker {

inline constexpr int64_t kTarBlock = 512;

// This much usually holds the headers and the small members between two videos.
inline constexpr int64_t kBytesAroundTarHeader = 6 << 10;

struct TarMember {
  enum class Kind : uint8_t { file, other, end_of_archive };

  Kind kind = Kind::other;
  std::string path;
  int64_t data = 0;  // where its content starts
  int64_t size = 0;
  int64_t end = 0;
  std::string damage;  // if not empty, only `end` and perhaps `path` can be trusted
};

bool is_tar_header(FileBytes block);

// The member whose first header is at `offset` or follows blocks of zeros there.
TarMember tar_member_at(ByteWindow& file, int64_t offset);

struct MemberName {
  std::string key;
  std::string feature;
};

// Empty for a member that belongs to no sample.
std::optional<MemberName> name_in_sample(const TarMember& member, TarKeys keys);

}  // namespace stoker
