// Reads a video's row once for all its clips, and chooses each clip's frames.
#include <algorithm>
#include <array>

#include "base/lists.h"
#include "sample/blob.h"
#include "sample/video_clip.h"
#include "source/video/video_clips.h"
#include "stoker/warning.h"

namespace stoker {
namespace {

template <class T>
Tensor tensor_of(DType dtype, const std::vector<T>& values) {
  return Tensor::copy_of(dtype, {std::ssize(values)}, values.data());
}

}  // namespace

class VideoClips::ClipReader final : public Reader {
 public:
  ClipReader(const VideoClips& source, const ReadContext& context)
      : source_(source), rows_(source.rows_), context_(context) {
    const std::vector<bool>& wanted = context.wanted;
    opens_ = wanted[kClip] ||
             std::ranges::any_of(std::array{kStart, kFrameNumbers, kTimestamps, kMask},
                                 [&](Added field) { return wanted[source.added(field)]; });
    row_fields_ = opens_ ? source.fields_for_opening() : std::vector<bool>(source.added(kVideo));
    for (size_t i = 0; i < row_fields_.size(); ++i) {
      if (i != rows_.field && wanted[source.own_field(i)]) row_fields_[i] = true;
    }
    // A block shuffle deals one video's clips to different batches.
    shares_rows_ =
        row_fields_[rows_.field] && source.size() > rows_.size() && source.shard_layout();
    if (shares_rows_) row_fields_.assign(row_fields_.size(), true);
    row_reader_ = rows_.source->reader({context.buffers, row_fields_, context.is_for_loader});
  }

  // The samples of one span go to one worker, so those of one video can share their decoding.
  void expect(const ReadSpan& span) override {
    forget();
    is_in_span_ = !span.indices.empty();
    row_numbers_.clear();
    for (const int64_t given : span.indices) {
      const int64_t index = given - span.offset;
      if (index < 0 || index >= source_.size()) continue;
      const int64_t row = source_.row_at(index);
      if (row_numbers_.empty() || row_numbers_.back() != row) row_numbers_.push_back(row);
    }
    row_reader_->expect({row_numbers_});
  }

  void read(Sample& sample) override {
    const int64_t video = source_.video_at(sample.index);
    if (video != video_ || !is_in_span_) read_row(video, sample);
    for (size_t i = 0; i < row_fields_.size(); ++i) {
      if (i == rows_.field) continue;
      Field& field = sample.fields[source_.own_field(i)] = row_.fields[i];
      if (field.tensor.data == row_.fields[i].scalar.data())
        field.tensor.data = field.scalar.data();
    }
    sample.fields[source_.added(kVideo)].set_integer(video);
    if (shares_rows_) source_.shared_rows_.count_row({&source_, video}, source_.clips_of(video));
    if (!opens_) return;
    const int64_t clip = sample.index - source_.first_clip_of(video);
    try {
      read_clip(sample, clip);
    } catch (const Error& error) {
      // Storage names the file by itself, but not the row.
      const std::string place = source_.locate(sample.index);
      const std::string name = rows_.source->name(row_.index);
      const bool is_named = std::string_view(error.what()).starts_with(name + ": ");
      if (error.kind() != ErrorKind::decode && !is_named) throw;
      const std::string cause = error.what() + (is_named ? name.size() + 2 : 0);
      naming_errors(place, [&] { throw Error(error.kind(), cause); });
    }
  }

 private:
  void forget() {
    video_ = -1;
    open_.reset();
    selection_.reset();
    row_.release_values();
  }

  void read_row(int64_t video, const Sample& sample) {
    forget();
    row_.start(rows_.source->schema(), rows_.row_of(video));
    row_.epoch = sample.epoch;
    row_.position = sample.position;
    row_.step = sample.step;
    if (shares_rows_) {
      read_shared_row(video);
    } else {
      row_reader_->read(row_);
    }
    video_ = video;
  }

  void read_shared_row(int64_t video) {
    bool is_read = false;
    const size_t fields = row_fields_.size();
    const Page page = source_.shared_rows_.get({&source_, video}, [&] {
      row_reader_->read(row_);
      is_read = true;
      const Tensor nothing{DType::uint8, {0}};
      return Page{nothing, fits_in_blob(row_, fields) ? to_blob(row_, fields, nullptr) : nothing};
    });
    if (is_read) return;
    if (page.content.size_in_bytes() == 0) return row_reader_->read(row_);
    from_blob(page.content, row_, fields);
  }

  void read_clip(Sample& sample, int64_t clip) {
    if (!open_) open_.emplace(source_.open_video(row_));
    const ClipChoice& choice = source_.choice_;
    const Rng rng(make_key(choice.seed, sample.epoch, sample.position, sample.index));
    ClipFrames frames = choice.choose(open_->stretch, clip, rng);
    describe(frames, sample);
    if (!context_.wanted[kClip]) return;
    if (frames.real < choice.frames) warn_of_repeats(sample.index);
    if (!selection_) selection_ = std::make_shared<video::Selection>(open_->file, open_->index);
    selection_->want(frames.numbers);
    // Tools may only want the index, and the decoder reads for itself what is not there.
    const int64_t bytes = context_.is_for_loader ? selection_->read_ahead(&context_.buffers) : 0;
    sample.fields[kClip].deferred =
        std::make_shared<VideoClip>(selection_, std::move(frames.numbers), bytes);
  }

  void describe(const ClipFrames& frames, Sample& sample) const {
    const auto field = [&](Added which) -> Field& { return sample.fields[source_.added(which)]; };
    std::vector<uint8_t> mask(frames.numbers.size());
    std::fill_n(mask.begin(), frames.real, 1);
    const auto seconds_at = [&](int64_t frame) { return open_->index->seconds_at(frame); };
    field(kStart).set_integer(frames.numbers.front());
    field(kFrameNumbers).tensor = tensor_of(DType::int64, frames.numbers);
    field(kTimestamps).tensor = tensor_of(DType::float64, mapped(frames.numbers, seconds_at));
    field(kMask).tensor = tensor_of(DType::boolean, mask);
  }

  void warn_of_repeats(int64_t index) const {
    const size_t mask = source_.added(kMask);
    if (!context_.is_for_loader || context_.wanted[mask]) return;
    if (source_.has_warned_of_repeats_.exchange(true)) return;
    warn(
        fmt::format("{}: it is shorter than a clip, so its last frame is repeated. Others may be "
                    "too. select() the field '{}' to tell those repeats from real frames.",
                    source_.locate(index), source_.schema().fields[mask].name));
  }

  const VideoClips& source_;
  const VideoRows& rows_;
  ReadContext context_;
  bool opens_ = false;
  bool shares_rows_ = false;
  std::vector<bool> row_fields_;
  std::unique_ptr<Reader> row_reader_;
  std::vector<int64_t> row_numbers_;
  bool is_in_span_ = false;

  int64_t video_ = -1;  // that the rest is of
  Sample row_;
  std::optional<OpenVideo> open_;
  std::shared_ptr<video::Selection> selection_;
};

std::unique_ptr<Reader> VideoClips::reader(const ReadContext& context) const {
  return std::make_unique<ClipReader>(*this, context);
}

}  // namespace stoker
