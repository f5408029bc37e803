// A record is its length (8 bytes), the length's checksum (4), the data, and the data's checksum.
#include <bit>

#include "base/system/thread_context.h"
#include "base/text.h"
#include "record/format/crc32c.h"
#include "record/format/example.h"
#include "record/format/shard_format.h"
#include "record/format/wire.h"

namespace stoker {
namespace {

constexpr int64_t kLengthBytes = 8;
constexpr int64_t kChecksumBytes = 4;
constexpr int64_t kRecordHeader = kBytesBeforeTfRecord;
constexpr int64_t kRecordFraming = kBytesBeforeTfRecord + kBytesAfterTfRecord;

uint32_t masked_crc(FileBytes bytes) { return std::rotr(crc32c(bytes), 15) + 0xa282ead8; }

bool starts_with_record(FileBytes bytes) {
  return std::ssize(bytes) >= kRecordHeader &&
         masked_crc(bytes.first(kLengthBytes)) == little32(&bytes[kLengthBytes]);
}

uint64_t stated_length(FileBytes header) {
  return uint64_t{little32(&header[4])} << 32 | little32(header.data());
}

// Empty if the header is sound and its record fits in `available` bytes.
std::string fault_of_record(FileBytes header, int64_t available) {
  if (available < kRecordHeader) return "the file ends inside the record's header.";
  const uint64_t length = stated_length(header);
  if (!starts_with_record(header)) {
    return fmt::format("the record's length ({} bytes) fails its CRC check.", length);
  }
  if (length > kLargestRecord - kRecordFraming) {
    return fmt::format("the record's length is given as {} bytes; the limit is 2 GiB.", length);
  }
  if (static_cast<int64_t>(length) + kRecordFraming <= available) return {};
  return fmt::format("the record is cut short: it ends after {} of its {} bytes.",
                     with_commas(available),
                     with_commas(static_cast<int64_t>(length) + kRecordFraming));
}

// The checksum makes a false find as rare as one in 2^32 of the places that could be a length.
int64_t next_record_after(ByteWindow& file, int64_t offset) {
  constexpr int64_t kSearchStep = 256 << 10;
  for (int64_t start = offset + 1; start < file.size(); start += kSearchStep) {
    check_interrupt();
    const FileBytes bytes = file.at(start, kSearchStep + kRecordHeader - 1);
    for (int64_t i = 0; i + kRecordHeader <= std::ssize(bytes); ++i) {
      if (little32(&bytes[i + 4]) == 0 && starts_with_record(bytes.subspan(i))) return start + i;
    }
  }
  return file.size();
}

std::optional<Piece> record_at(ByteWindow& file, int64_t offset) {
  if (offset >= file.size()) return std::nullopt;
  const FileBytes header = file.at(offset, kRecordHeader);
  std::string fault = fault_of_record(header, file.size() - offset);
  if (!fault.empty()) return Piece{next_record_after(file, offset), std::move(fault)};
  return Piece{offset + kRecordFraming + static_cast<int64_t>(stated_length(header))};
}

void parse_tfrecord(Record& record) {
  const FileBytes bytes = record.chunks.front().bytes.bytes();
  const std::string fault = fault_of_record(bytes, std::ssize(bytes));
  if (!fault.empty()) throw Error(ErrorKind::decode, fault);
  const FileBytes data = bytes.subspan(kRecordHeader, stated_length(bytes));
  if (masked_crc(data) != little32(data.data() + data.size())) {
    fail(ErrorKind::decode, "the record's data fails its CRC check.");
  }
  if (record.is_raw) return record.features.push_back({"record", Feature::Encoding::file, data});
  record.features.reserve(16);
  parse_example(data, record.features);
}

}  // namespace

const ShardFormat kTfRecordFormat = {"tfrecord",          "tfrecords", kRecordHeader,
                                     &starts_with_record, &record_at,  &parse_tfrecord};

std::string frame_tfrecord(std::string_view data) {
  std::string framed;
  framed.reserve(data.size() + kRecordFraming);
  append_little(framed, data.size(), kLengthBytes);
  append_little(framed, masked_crc(as_file_bytes(framed)), kChecksumBytes);
  framed += data;
  append_little(framed, masked_crc(as_file_bytes(data)), kChecksumBytes);
  return framed;
}

}  // namespace stoker
