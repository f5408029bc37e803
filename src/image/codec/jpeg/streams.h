// The inner loop of Huffman decoding.
//
// Within one bit stream each look-up depends on the one before, which leaves most of the processor
// idle. So one thread decodes several independent streams in turn, in scalar code, and their
// look-ups overlap in its pipeline. The loop returns as soon as any stream needs attention.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>
#include <vector>

#include "image/codec/jpeg/huffman_tables.h"

namespace stoker::jpeg {

// x86-64 has enough registers for this many.
inline constexpr size_t kDecodingStreams = 3;

// No block takes more bytes than this, even in damaged data.
inline constexpr size_t kMaxBlockBytes = size_t{kBlockSize} * 4;

// Streams check no bounds within a window, so this much must be readable after their data.
inline constexpr size_t kStreamOverreach = kWindowBlocks * kMaxBlockBytes + 64;

struct Stream {
  uint32_t position = 0;            // in bits
  uint32_t place = 0;               // in the window, in coefficients; the stream runs to kWindowEnd
  int16_t* coefficients = nullptr;  // the window's, cleared, in zigzag order
  int task = 0;                     // identifies the work to the caller
};

// Advances the streams through unstuffed `data` until one stops, and returns that one. It stops at
// kWindowEnd or before an invalid code. DC coefficients are written as differences.
Stream& decode_streams(const HuffmanTables& tables, const uint8_t* data, std::span<Stream> streams);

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
// `start(stream)` opens the first window of stream.task. `resume(stream)` is called whenever
// `advance` stops at that stream, and says whether its task goes on.
template <size_t kStreamCount, class AnyStream, class Start, class Resume>
bool run_tasks(int task_count,
               AnyStream& (*advance)(const HuffmanTables&, const uint8_t*, std::span<AnyStream>),
               const HuffmanTables& tables, const uint8_t* data, Start start, Resume resume) {
  AnyStream streams[kStreamCount];
  size_t busy = 0;
  for (int next_task = 0; busy > 0 || next_task < task_count;) {
    for (; busy < kStreamCount && next_task < task_count; ++busy) {
      streams[busy].task = next_task++;
      start(streams[busy]);
    }
    AnyStream& stopped = advance(tables, data, std::span(streams, busy));
    const Progress progress = resume(stopped);
    if (progress == Progress::failed) return false;
    if (progress == Progress::finished) stopped = streams[--busy];
  }
  return true;
}

void clear_blocks(int16_t* blocks, size_t count);

inline constexpr size_t kUnstuffOverreach = 64;

struct Unstuffed {
  size_t read = 0;
  size_t written = 0;
};

// Copies entropy data without the zero that is stuffed after each 0xFF, until a marker or until
// `count` bytes are read. It may write kUnstuffOverreach extra bytes. For each dropped zero,
// `stuffings` receives `first_offset` plus the offset of the next byte in the copy.
Unstuffed unstuff(std::span<const uint8_t> source, size_t count, uint8_t* copy,
                  std::vector<uint32_t>* stuffings = nullptr, size_t first_offset = 0);

// Returns the data from bit `position` on. At least the top 57 bits are valid.
inline uint64_t bits_at(const uint8_t* data, uint32_t position) {
  uint64_t word = 0;
  std::memcpy(&word, data + position / 8, sizeof word);
  if constexpr (std::endian::native == std::endian::little) word = __builtin_bswap64(word);
  return word << (position % 8);
}

}  // namespace stoker::jpeg
