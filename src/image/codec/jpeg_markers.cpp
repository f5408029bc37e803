#include "image/codec/jpeg_markers.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/fail.h"
#include "image/codec/formats.h"
#include "image/codec/jpeg/header.h"
#include "image/codec/jpeg/marker.h"
#include "image/codec/orientation.h"

namespace stoker {
namespace {

using namespace std::string_view_literals;
using namespace jpeg::marker;

struct Segment {
  uint8_t marker;
  FileBytes body;
};

// Iterates over segments, skipping entropy-coded data and stray bytes.
class SegmentReader {
 public:
  explicit SegmentReader(FileBytes file) : file_(file) {}

  // Nothing once the file ends, between segments or inside one.
  std::optional<Segment> next() {
    while (true) {
      at_ = as_text(file_).find('\xFF', at_);
      if (at_ >= file_.size() - 1) return std::nullopt;
      const uint8_t marker = file_[++at_];
      if (marker == kEndOfImage) return Segment{marker, {}};
      if (marker <= 1 || marker == 0xFF || (marker >= kFirstRestart && marker <= kStartOfImage)) {
        continue;
      }
      const FileBytes after = file_.subspan(at_ + 1);
      if (after.size() < 2 || big16(after.data()) > after.size()) return std::nullopt;
      const size_t length = std::max<size_t>(big16(after.data()), 2);
      at_ += 1 + length;
      return Segment{marker, after.subspan(2, length - 2)};
    }
  }

  FileBytes rest() const { return file_.subspan(at_); }

 private:
  FileBytes file_;
  size_t at_ = 2;
};

struct Frame {
  Size size;
  bool progressive = false;
  bool arithmetic = false;
  size_t components = 0;
  std::array<uint8_t, 4> component_ids{};
};

bool is_frame(uint8_t marker) {
  return marker == kJpegLsFrame ||
         (marker >= kBaselineFrame && marker <= kLastFrame && marker != kHuffmanTables &&
          marker != kReservedFrame && marker != kArithmeticTables);
}

Frame read_frame(const Segment& segment) {
  const auto& [marker, body] = segment;
  if (marker == kJpegLsFrame) fail_unsupported(Format::jpeg, "is of the JPEG-LS kind");
  if ((marker & 3) == 3) fail_unsupported(Format::jpeg, "is of the lossless kind");
  if ((marker & 4) != 0) fail_unsupported(Format::jpeg, "is of the hierarchical kind");
  if (body.size() < 6 || body.size() != 6 + size_t{3} * body[5]) {
    fail_damaged(Format::jpeg, "its frame header has the wrong length");
  }
  if (body[0] != 8) fail_unsupported(Format::jpeg, fmt::format("has {} bits a sample", body[0]));
  if (big16(&body[1]) == 0) {
    fail_unsupported(Format::jpeg, "leaves its height to a DNL marker after the pixels");
  }
  Frame frame{.size = checked_size(Format::jpeg, big16(&body[3]), big16(&body[1])),
              .progressive = (marker & 3) == 2,
              .arithmetic = (marker & 8) != 0,
              .components = body[5]};
  if (frame.components != 1 && frame.components != 3 && frame.components != 4) {
    fail_unsupported(Format::jpeg, fmt::format("has {} channels", frame.components));
  }
  for (size_t i = 0; i < frame.components; ++i) frame.component_ids[i] = body[6 + 3 * i];
  return frame;
}

struct Header {
  Frame frame;
  FileBytes first_scan;
};

Header read_header(FileBytes file, SegmentReader& reader, OrientationFinder* orientation) {
  std::optional<Frame> frame;
  while (const std::optional<Segment> segment = reader.next()) {
    if (is_frame(segment->marker)) {
      if (frame) fail_damaged(Format::jpeg, "it has two frame headers");
      frame = read_frame(*segment);
    } else if (segment->marker == kStartOfScan) {
      if (!frame) fail_damaged(Format::jpeg, "it has no frame header");
      return {*frame, segment->body};
    } else if (segment->marker == kEndOfImage) {
      fail_damaged(Format::jpeg, "its end marker comes before any pixels");
    } else if (segment->marker == kExif && orientation != nullptr) {
      if (holds_at(segment->body, 0, "Exif\0\0"sv)) orientation->read_exif(segment->body);
      if (holds_at(segment->body, 0, "http://ns.adobe.com/xap/1.0/\0"sv)) {
        orientation->read_xmp(segment->body);
      }
    }
  }
  fail_cut(Format::jpeg, file, "in its header");
}

// Which coefficients of each component the scans so far have given in full.
class Coverage {
 public:
  explicit Coverage(const Frame& frame) : frame_(frame) {}

  void add(FileBytes scan) {
    if (scan.empty() || scan.size() != 4 + size_t{2} * scan[0]) {
      fail_damaged(Format::jpeg, "a scan header has the wrong length");
    }
    uint64_t band = kAll;
    if (frame_.progressive) {
      const FileBytes range = scan.last(3);
      const bool to_last_bit = (range[2] & 15) == 0;
      band = to_last_bit ? (kAll << (range[0] & 63)) & (kAll >> (63 - (range[1] & 63))) : 0;
    }
    for (size_t i = 0; i < frame_.components; ++i) {
      // Some writers number components wrongly, so a scan with all of them is accepted as it is.
      bool included = scan[0] == frame_.components;
      for (size_t j = 0; j < scan[0]; ++j) included |= scan[1 + 2 * j] == frame_.component_ids[i];
      if (included) given_[i] |= band;
    }
  }

  bool complete() const {
    return static_cast<size_t>(std::ranges::count(given_, kAll)) == frame_.components;
  }

 private:
  static constexpr uint64_t kAll = ~uint64_t{0};

  Frame frame_;
  std::array<uint64_t, 4> given_{};
};

// Zeros are valid entropy-coded data, so left in place they would hide where the file was cut.
FileBytes without_zero_filling(FileBytes file) {
  constexpr size_t kShortestFilling = 256;
  const size_t end = as_text(file).find_last_not_of('\0') + 1;
  return file.size() - end >= kShortestFilling ? file.first(end) : file;
}

}  // namespace

ImageInfo probe_jpeg(FileBytes file) {
  SegmentReader reader(file);
  OrientationFinder finder;
  const Frame frame = read_header(file, reader, &finder).frame;
  return {Format::jpeg, frame.size, finder.orientation(), 8, {static_cast<int>(frame.components)}};
}

JpegStructure check_jpeg_structure(FileBytes file) {
  SegmentReader reader(file);
  const auto [frame, first_scan] = read_header(file, reader, nullptr);
  if (std::max(frame.size.width, frame.size.height) > jpeg::kMaxSide) {
    fail_unsupported(Format::jpeg, "has a side of more than 65,500 pixels");
  }
  Coverage coverage(frame);
  coverage.add(first_scan);

  int scans = 1;
  bool ended = false;
  if (coverage.complete() && !frame.progressive) {
    // Anything else that looks like a marker is damaged entropy data, which the decoder reports.
    constexpr std::string_view kEnd = "\xFF\xD9";
    const std::string_view rest = as_text(reader.rest());
    ended = rest.ends_with(kEnd) || rest.find(kEnd) != std::string_view::npos;
  } else {
    while (const std::optional<Segment> segment = reader.next()) {
      ended = segment->marker == kEndOfImage;
      if (ended) break;
      if (segment->marker != kStartOfScan) continue;
      if (++scans > kMaxJpegScans) {
        fail(ErrorKind::decode, "the JPEG has more than {} scans, the limit.", kMaxJpegScans);
      }
      coverage.add(segment->body);
    }
  }

  if (ended) {
    if (!coverage.complete() && !frame.progressive) {
      fail_damaged(Format::jpeg, "one of its channels has no scan");
    }
    return {true, coverage.complete(), file};
  }
  const FileBytes content = without_zero_filling(file);
  // Arithmetic decoding reads past the end without noticing, so there the marker is needed.
  if (!coverage.complete() || frame.arithmetic) {
    fail_cut(Format::jpeg, content, fmt::format("in scan {}", scans));
  }
  return {false, true, content};
}

}  // namespace stoker
