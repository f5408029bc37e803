// The inner loop of Huffman decoding.
//
// Within one bit stream each look-up depends on the one before, which leaves most of the processor
// idle. So one thread decodes several independent streams in turn, in scalar code, and their
// look-ups overlap in its pipeline. The loop returns as soon as any stream needs attention.
#pragma once

#include <cstdint>
#include <span>
#include <utility>

#include "image/codec/jpeg/band.h"
#include "image/codec/jpeg/entropy_data.h"
#include "image/codec/jpeg/huffman_tables.h"
#include "image/codec/jpeg/seek_index.h"

namespace stoker::jpeg {

// x86-64 has enough registers for this many.
inline constexpr size_t kDecodingStreams = 4;

// Streams check no bounds within a window, so this much must be readable after their data.
inline constexpr size_t kStreamOverreach = kWindowBlocks * kMaxBlockBytes + 64;

struct Stream {
  uint32_t position = 0;  // in bits
  uint32_t place = 0;     // in the window, in coefficients; the stream runs to kWindowEnd
  uint32_t window = 0;    // the stream's own number, for as long as all the streams are busy
  int task = 0;           // identifies the work to the caller
};

struct Streams {
  const uint8_t* data = nullptr;  // without stuffing
  Stream streams[kDecodingStreams];

  // Blocks in zigzag order, which must be zero where a stream has yet to write. A look-up may write
  // a few zeros past the end.
  alignas(64) int16_t windows[kDecodingStreams][kWindowEnd + 32] = {};
};

// Advances the first `busy` streams until one stops, and returns its number. It stops at kWindowEnd
// or before an invalid code. DC coefficients are written as differences.
size_t decode_streams(const HuffmanTables& tables, Streams& all, size_t busy);

// Moves part of a row of MCUs from a window to `band`, and leaves zeros behind. It adds the DC
// predictors of `state`, and drops the MCUs that lie left of the band.
void move_mcus(const Header& header, int16_t* decoded, Rect mcus, SeekPoint& state,
               const Band& band);

// Calls `run` with an index sequence of length `count`, so that each count gets its own loop.
template <size_t kMost, class Run>
decltype(auto) with_stream_count(size_t count, Run run) {
  if constexpr (kMost > 1) {
    if (count < kMost) return with_stream_count<kMost - 1>(count, run);
  }
  return run(std::make_index_sequence<kMost>());
}

enum class Progress : uint8_t { running, finished, failed };

// Runs tasks 0 to `task_count` - 1 on the streams, and returns whether all succeeded.
// `start(stream)` opens the first window of stream.task. `advance(busy)` runs the first `busy`
// streams and returns the number of one that stopped, and `resume(stream)` says whether its task
// goes on. Streams change places only when there are too few tasks left for all.
template <class AnyStream, class Start, class Advance, class Resume>
bool run_tasks(int task_count, std::span<AnyStream> streams, Start start, Advance advance,
               Resume resume) {
  int next_task = 0;
  size_t busy = 0;
  for (; busy < streams.size() && next_task < task_count; ++busy) {
    streams[busy].task = next_task++;
    start(streams[busy]);
  }
  while (busy > 0) {
    AnyStream& stopped = streams[advance(busy)];
    const Progress progress = resume(stopped);
    if (progress == Progress::failed) return false;
    if (progress == Progress::running) continue;
    if (next_task == task_count) {
      stopped = streams[--busy];
    } else {
      stopped.task = next_task++;
      start(stopped);
    }
  }
  return true;
}

}  // namespace stoker::jpeg
