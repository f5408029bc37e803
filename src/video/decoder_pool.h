// The process's video decoders, which share a budget of memory: STOKER_VIDEO_MEMORY.
//
// A decoder holds its reference frames, which at 4K take hundreds of megabytes, so one for each
// thread would not fit. A thread that finds no room waits for another to finish its clip.
#pragma once

#include "video/selection.h"

namespace stoker::video {

// The frames inside a decoder of a usual stream, whose references and B-frames are three or four.
inline constexpr int kUsualDecoderFrames = 8;

// Decodes one of the selection's frames, with the decoder that gave the last if that is still
// there.
Picture decode_frame(Selection& selection, int64_t frame);

// Frees the idle decoders that this thread used last. That also happens when it ends.
void release_own_decoders();

// While it lives, the budget has room for a decoder of the caller's own, which holds this many
// frames. It takes none if the thread is already decoding, as when that leads to a survey.
class DecoderRoom {
 public:
  DecoderRoom(Size size, int frames);
  DecoderRoom(const DecoderRoom&) = delete;
  DecoderRoom& operator=(const DecoderRoom&) = delete;
  ~DecoderRoom();

 private:
  class Lease;
  friend Picture decode_frame(Selection& selection, int64_t frame);

  std::unique_ptr<Lease> lease_;
};

}  // namespace stoker::video
