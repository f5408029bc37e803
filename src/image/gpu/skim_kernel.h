// Builds a JPEG's seek index on the GPU, with one block of threads for each file.
//
// The entropy data is cut into pieces, one for each thread. A thread guesses that an MCU starts at
// its piece's first byte, and follows the codes to the first MCU beyond the piece: its exit.
// Huffman codes resynchronise by themselves, so many exits are right although the guess was wrong.
// In each further round, a thread starts again from the previous piece's exit if that has changed.
// Once every piece starts at the exit before it, all are right, because the first one is. A running
// sum then gives each piece its MCU number and predictors, and a last pass writes the seek points.
//
// It declines whatever is doubtful, and the CPU's indexer then decides. So it only has to accept
// nothing that the CPU would refuse.
#pragma once

#include "image/gpu/entropy.h"
#include "image/gpu/frame.h"

namespace stoker::device {

// A Frame's uploaded bytes. The rest of the file follows, from the start of its entropy data.
struct alignas(16) SkimTask {
  jpeg::Header header;
  int segment_mcus = 0;
  uint32_t entropy_bytes = 0;

  STOKER_PORTABLE const uint8_t* entropy() const {
    return reinterpret_cast<const uint8_t*>(this + 1);
  }
};

// A Frame's output. The seek points follow.
struct SkimResult {
  uint32_t scan_end = 0;  // 0 if the file was declined

  STOKER_PORTABLE jpeg::SeekPoint* points() { return reinterpret_cast<jpeg::SeekPoint*>(this + 1); }
};

struct SkimKernel {
  static constexpr int kThreads = 512;
  // Photographs settle in about ten. A file whose components share their tables may never settle.
  static constexpr int kRounds = 64;
  static constexpr int kPhases = ScanTables::kPhases + kRounds + 3;

  // What has been passed, within one piece or since the start of the scan.
  struct Tally {
    uint64_t predictors;  // 16 bits in each of three lanes, counted since the last restart
    uint32_t mcus;
    uint32_t restarts;
  };

  struct Shared {
    ScanTables tables;
    uint32_t entries[kThreads];
    uint32_t exits[2][kThreads];  // of this round and of the last, in turns
    Tally tallies[kThreads];
    bool is_bad[kThreads];
    int pieces;  // up to the end-of-image marker, or 0 if the file is declined
    uint32_t scan_end;
  };

  STOKER_PORTABLE static int tiles(const Frame& /*frame*/, int /*instruction*/) { return 1; }

  STOKER_PORTABLE static void run(int phase, const Place& place, Shared& shared) {
    const auto& task = *reinterpret_cast<const SkimTask*>(place.frame.uploaded);
    auto& result = *reinterpret_cast<SkimResult*>(place.frame.output);
    const int round = phase - ScanTables::kPhases;
    if (round < 0) {
      shared.tables.prepare<kThreads>(phase, place.thread, task.header);
    } else if (round < kRounds) {
      follow_neighbour(round, place.thread, task, shared);
    } else if (round == kRounds + 1) {
      write_points(place.thread, task, shared, result);
    } else if (place.thread == 0) {
      round == kRounds ? add_up(task, shared) : conclude(shared, result);
    }
  }

 private:
  static constexpr uint32_t kEnded = ~uint32_t{0};
  static constexpr uint32_t kShortestPiece = 128;  // bytes
  static constexpr int kLaneBits = 21;
  static constexpr uint64_t kLanes =
      0xffff | uint64_t{0xffff} << kLaneBits | uint64_t{0xffff} << 2 * kLaneBits;
  static constexpr int kLargestSize = 11;  // bits of a coefficient in an 8-bit image

  struct Walk {
    Tally tally;
    uint32_t exit = kEnded;
    uint32_t scan_end = 0;
    bool is_bad = false;
  };

  STOKER_PORTABLE static uint32_t piece_start(const SkimTask& task, int piece) {
    const uint32_t even = task.entropy_bytes / kThreads + 1;
    return 8 * piece * (even < kShortestPiece ? kShortestPiece : even);
  }

  // Follows the codes from the MCU at `entry` to the first one that starts beyond the piece, and
  // calls visit(bit_offset, tally) for each on the way. With kChecksMarkers, `tally` must count
  // from the start of the scan. Each turn of the loop takes one symbol, so that a warp stays in
  // step.
  template <bool kChecksMarkers, class Visit>
  STOKER_PORTABLE static Walk walk(const SkimTask& task, const ScanTables& tables, int piece,
                                   uint32_t entry, Tally tally, const Visit& visit) {
    const uint32_t end = piece_start(task, piece + 1);
    if (entry >= end) return {tally, entry};
    const int luma_blocks = task.header.luma_blocks();
    const int mcu_blocks = task.header.mcu_blocks();
    EntropyReader reader(task.entropy(), task.entropy_bytes, entry);
    bool is_bad = false;
    for (int block = 0, k = 0;;) {
      reader.refill();
      if (block + k == 0 || reader.has_overrun()) {
        if (reader.has_overrun() || reader.is_at_padding()) {
          is_bad |= reader.has_overrun();
          const int restart = reader.next_marker() - jpeg::marker::kFirstRestart;
          if (restart < 0 || restart >= jpeg::marker::kRestartCycle) {
            is_bad |= reader.next_marker() != jpeg::marker::kEndOfImage;
            return {tally, kEnded, reader.marker_offset(), is_bad};
          }
          is_bad |= kChecksMarkers &&
                    static_cast<int>(tally.restarts % jpeg::marker::kRestartCycle) != restart;
          reader.pass_marker();
          tally = {0, tally.mcus, tally.restarts + 1};
          block = k = 0;
          continue;
        }
        if (reader.bit_offset() >= end) return {tally, reader.bit_offset(), 0, is_bad};
        visit(reader.bit_offset(), tally);
        ++tally.mcus;
      }
      const int component = block < luma_blocks ? 0 : block - luma_blocks + 1;
      const bool is_dc = k == 0;
      const int entry_found = tables.codes[component][is_dc ? 0 : 1].look_up(reader.peek16());
      const int size = entry_found & 15;
      const int run = entry_found >> 4 & 15;
      reader.drop(entry_found == 0 ? 1 : entry_found >> 8);
      const auto value = static_cast<uint16_t>(reader.take_value(size));
      const uint64_t difference = uint64_t{is_dc ? value : 0U} << kLaneBits * component;
      tally.predictors = (tally.predictors + difference) & kLanes;

      const bool has_no_value = !is_dc && size == 0;
      k = has_no_value && run == 0 ? jpeg::kBlockSize : k + run + 1;
      const bool is_odd_run = has_no_value && run != 0 && (run != 15 || k == jpeg::kBlockSize);
      is_bad |= entry_found == 0 || size > kLargestSize || k > jpeg::kBlockSize || is_odd_run;
      if (k < jpeg::kBlockSize) continue;
      k = 0;
      block = block + 1 == mcu_blocks ? 0 : block + 1;
    }
  }

  STOKER_PORTABLE static void follow_neighbour(int round, int piece, const SkimTask& task,
                                               Shared& shared) {
    const uint32_t* last_exits = shared.exits[(round + 1) % 2];
    const uint32_t entry =
        round == 0 || piece == 0 ? piece_start(task, piece) : last_exits[piece - 1];
    if (round > 0 && entry == shared.entries[piece]) {
      shared.exits[round % 2][piece] = last_exits[piece];
      return;
    }
    const Walk found =
        walk<false>(task, shared.tables, piece, entry, {}, [](uint32_t, const Tally&) {});
    shared.entries[piece] = entry;
    shared.exits[round % 2][piece] = found.exit;
    shared.tallies[piece] = found.tally;
    shared.is_bad[piece] = found.is_bad;
  }

  // Checks that the pieces join, and replaces each one's tally by that of all before it.
  STOKER_PORTABLE static void add_up(const SkimTask& task, Shared& shared) {
    const uint32_t* exits = shared.exits[(kRounds - 1) % 2];
    Tally total{};
    uint32_t entry = 0;
    int piece = 0;
    for (; piece < kThreads && entry != kEnded; entry = exits[piece++]) {
      if (shared.is_bad[piece] || shared.entries[piece] != entry) break;
      const Tally own = shared.tallies[piece];
      shared.tallies[piece] = total;
      total = {own.restarts > 0 ? own.predictors : (total.predictors + own.predictors) & kLanes,
               total.mcus + own.mcus, total.restarts + own.restarts};
    }
    const auto mcus = static_cast<uint32_t>(task.header.mcu_count());
    const bool is_whole = entry == kEnded && total.mcus == mcus &&
                          total.restarts == restarts_before(task.header, mcus - 1);
    shared.pieces = is_whole ? piece : 0;
  }

  STOKER_PORTABLE static uint32_t restarts_before(const jpeg::Header& header, uint32_t mcu) {
    return header.restart_interval == 0 ? 0 : mcu / header.restart_interval;
  }

  STOKER_PORTABLE static void write_points(int piece, const SkimTask& task, Shared& shared,
                                           SkimResult& result) {
    if (piece >= shared.pieces) return;
    const jpeg::Header& header = task.header;
    const int per_row = jpeg::segments_per_row(header, task.segment_mcus);
    bool is_misplaced = false;
    const auto visit = [&](uint32_t bit_offset, const Tally& tally) {
      is_misplaced |= tally.restarts != restarts_before(header, tally.mcus);
      const uint32_t column = tally.mcus % header.mcu_columns;
      if (column % task.segment_mcus != 0) return;
      jpeg::SeekPoint& point =
          result.points()[tally.mcus / header.mcu_columns * per_row + column / task.segment_mcus];
      const uint32_t in_file = 8 * header.scan_start + bit_offset;
      point.offset_low = static_cast<uint16_t>(in_file);
      point.offset_high = static_cast<uint16_t>(in_file >> 16);
      for (int c = 0; c < jpeg::kMaxComponents; ++c) {
        point.dc[c] = static_cast<int16_t>(tally.predictors >> kLaneBits * c);
      }
    };
    const Walk found =
        walk<true>(task, shared.tables, piece, shared.entries[piece], shared.tallies[piece], visit);
    shared.is_bad[piece] = found.is_bad || is_misplaced;
    if (piece + 1 == shared.pieces) shared.scan_end = header.scan_start + found.scan_end;
  }

  STOKER_PORTABLE static void conclude(const Shared& shared, SkimResult& result) {
    bool is_declined = shared.pieces == 0;
    for (int piece = 0; piece < shared.pieces; ++piece) is_declined |= shared.is_bad[piece];
    result.scan_end = is_declined ? 0 : shared.scan_end;
  }
};

}  // namespace stoker::device
