#include "tools/video/examination.h"

#include <algorithm>

#include "base/elements.h"
#include "sample/video_clip.h"
#include "source/scan.h"
#include "tools/single_video.h"
#include "video/bitstream.h"
#include "video/decoder_pool.h"
#include "video/indexing.h"

namespace stoker {
namespace {

bool is_videos_fault(const Error& error) { return error.kind() < ErrorKind::usage; }

// Of the frames as they are stored, so a copy in another container has the same.
uint64_t digest_of_frames(video::Selection& selection, const std::vector<int64_t>& frames) {
  const Size size = selection.index().size;
  uint64_t digest = 0;
  for (const int64_t frame : frames) {
    const video::Picture picture = video::decode_frame(selection, frame);
    if (picture.size != size) {
      fail(ErrorKind::decode, "frame {} is {}x{} pixels, but the first is {}x{}.", frame,
           picture.size.width, picture.size.height, size.width, size.height);
    }
    digest = make_key(digest, video::checksum_of(picture));
  }
  return digest;
}

Dict examine(const VideoClips& clips, const Sample& row, bool decodes) {
  const VideoClips::OpenVideo open = clips.open_video(row);
  const ClipChoice& choice = clips.arguments().choice;
  video::IndexPointer index = open.index;
  uint64_t digest = 0;
  if (decodes) {
    FrameRange range{open.stretch.first(), open.stretch.first() + open.stretch.length()};
    if (range.end == index->length() && index->defect.empty()) range.end.reset();
    with_frames(open.file, index, range, [&](const SelectionPointer& selection) {
      index = selection->shared_index();
      VideoClip(selection, {range.first}, 0).open(clips.arguments().decode);  // for max_pixels
      digest = digest_of_frames(*selection, range.in(*index));
    });
  }
  const std::optional<Tensor> cached =
      open.file.key() ? DiskCache().load(*open.file.key()) : std::nullopt;
  Dict facts = describe_index(*index);
  std::erase_if(facts, [](const auto& fact) { return fact.first == "timestamps"; });
  facts.emplace_back("frames", index->length());
  facts.emplace_back("file_bytes", open.file.size());
  facts.emplace_back("index_bytes", cached ? static_cast<int64_t>(cached->size_in_bytes()) : 0);
  facts.emplace_back("is_short", choice.choose(open.stretch, 0, Rng(0)).real < choice.frames);
  facts.emplace_back("digest", static_cast<int64_t>(digest));
  return facts;
}

int64_t frames_decoded_for(const VideoClips::OpenVideo& open, const std::vector<int64_t>& wanted) {
  const video::VideoIndex& index = *open.index;
  const video::Bitstream bitstream(index.stream);
  video::Selection selection(open.file, open.index);
  selection.want(wanted);
  std::vector<bool> is_wanted(index.packets.size());
  for (const int64_t frame : wanted) is_wanted[index.frames[frame].packet] = true;
  int64_t decoded = 0;
  std::vector<int64_t> frames;
  for (size_t i = 0; i < wanted.size(); i += frames.size()) {
    const video::Run run = selection.run_from(wanted[i], frames);
    for (int32_t packet = run.first; packet <= run.last; ++packet) {
      const bool is_skipped =
          !index.is_surveyed && !is_wanted[packet] &&
          bitstream.inspect(selection.packet(packet)).can_be_skipped(index.top_layer);
      decoded += is_skipped ? 0 : 1;
    }
  }
  return decoded;
}

Dict cost_of(const VideoClips& clips, int64_t video, int draw, int factor) {
  constexpr int64_t kMostWindows = 32;
  const VideoClips::OpenVideo open = open_one_video(clips, video);
  const ClipChoice& choice = clips.arguments().choice;
  const int64_t count = choice.sampling == VideoSampling::windows
                            ? std::min(choice.windows_in(open.stretch), kMostWindows)
                            : choice.clips * (choice.is_random() ? factor : 1);
  std::vector<int64_t> wanted;
  for (int64_t clip = 0; clip < count; ++clip) {
    const ClipFrames frames = choice.choose(open.stretch, clip, Rng(make_key(draw, clip)));
    wanted.insert(wanted.end(), frames.numbers.begin(), frames.numbers.end());
  }
  std::ranges::sort(wanted);
  wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
  return {{"frames", int64_column(std::ssize(wanted), [&](int64_t i) { return wanted[i]; })},
          {"clips", count},
          {"decoded", frames_decoded_for(open, wanted)},
          {"length", open.index->length()},
          {"keyframes", Value(describe_index(*open.index))["keyframes"]}};
}

}  // namespace

VideoClips::OpenVideo open_one_video(const VideoClips& clips, int64_t video) {
  const Source& rows = *clips.rows().source;
  const std::vector<bool> wanted = clips.fields_for_opening();
  thread_local BufferPool buffers;
  Sample row;
  row.start(rows.schema(), clips.rows().row_of(video));
  rows.reader({buffers, wanted})->read(row);
  return clips.open_video(row);
}

List examine_videos(const WholeVideos& videos, std::span<const int64_t> indices, bool decodes,
                    int threads) {
  List found(indices.size());
  std::vector<int64_t> rows;
  for (const int64_t video : indices) rows.push_back(videos.row_of(video));
  const ScanOptions options{decodes ? "Decoding videos" : "Indexing videos",
                            videos.clips().fields_for_opening(), threads};
  scan(videos.rows(), rows, options, [&](ScanPart& part) {
    while (part.next()) {
      try {
        const Sample& row = part.read();
        found[part.row()] = videos.naming(indices[part.row()],
                                          [&] { return examine(videos.clips(), row, decodes); });
      } catch (const Error& error) {
        if (!is_videos_fault(error)) throw;
        found[part.row()] = Dict{{"error", error.what()}};
      }
    }
  });
  video::release_own_decoders();
  return found;
}

List clip_costs(const VideoClips& clips, int count, int factor) {
  List costs;
  const int64_t videos = clips.rows().size();
  for (int draw = 0; draw < count && videos > 0; ++draw) {
    try {
      costs.emplace_back(cost_of(clips, draw * videos / count, draw, factor));
    } catch (const Error& error) {
      if (!is_videos_fault(error)) throw;
    }
  }
  return costs;
}

}  // namespace stoker
