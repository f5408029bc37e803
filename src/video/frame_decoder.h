// Decodes the wanted frames of a video, and checks each against the index.
//
// It starts at a key frame, leaves out the packets that no wanted frame depends on, and drains the
// decoder after the last that one does. A frame of a regular file must come in its turn, with no
// complaint from the decoder; otherwise the file is surveyed. A frame of a surveyed file must have
// its checksum; otherwise decoding starts again from further back.
#pragma once

#include <map>

#include "video/bitstream.h"
#include "video/selection.h"

namespace stoker::video {

// Serves one selection after another. decoder_pool.h lends them to threads.
class FrameDecoder {
 public:
  static constexpr int64_t kMostHeldBytes = 64 << 20;

  // Frames come quickest in rising order. The result is valid until the next call.
  const Picture& decode(Selection& selection, int64_t frame);

 private:
  struct HeldFrame {
    Picture picture;
    bool was_used = false;

    const Picture& use() {
      was_used = true;
      return picture;
    }
  };

  bool reach(Selection& selection, int64_t frame);
  void start(Selection& selection, int64_t frame, int keys_back);
  void prepare_decoder(Selection& selection);
  bool send_next(Selection& selection);
  bool take(Picture picture, const VideoIndex& index);
  void hold(int64_t frame, Picture picture);

  std::unique_ptr<Decoder> decoder_;
  std::optional<uint64_t> setup_;  // of the streams that it can decode after a reset
  int codec_header_ = 0;

  uint64_t serial_ = 0;  // of the selection
  std::optional<Bitstream> bitstream_;
  Run run_;
  int32_t next_packet_ = 0;
  bool is_drained_ = false;
  std::vector<int64_t> frames_;   // that the run is to give
  size_t frames_taken_ = 0;       // of those
  std::vector<int32_t> packets_;  // their own, sorted
  std::vector<int64_t> awaited_;  // the times of the frames that are inside the decoder
  std::string scratch_;

  // Overlapping clips ask for a frame that has passed, and views ask for each again.
  std::map<int64_t, HeldFrame> held_;
};

}  // namespace stoker::video
