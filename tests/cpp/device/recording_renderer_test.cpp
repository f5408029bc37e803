#include "engine/recording_renderer.h"

#include <gtest/gtest.h>

#include "device/emulated_gpu.h"
#include "image/codec/encode.h"
#include "pixels/rendering.h"
#include "stoker/error.h"

namespace stoker::device {
namespace {

class RecordingRendererTest : public testing::Test {
 protected:
  static constexpr int kSide = 12;
  static constexpr int kViews = 2;

  RecordingRendererTest() {
    Rng rng(5);
    for (int i = 0; i < 6; ++i) {
      const TestImage noise = random_image(rng, ImageType::of({40 + i, 30}, 3, DType::uint8));
      const std::vector<uint8_t> file = encode_jpeg(noise.view(), 90);
      files_.push_back(Tensor::copy_of(DType::uint8, {std::ssize(file)}, file.data()));
    }
    for (float& entry : table_) entry = static_cast<float>(rng.uniform(-2, 2));
  }

  List steps_of(int file, int view) const {
    List steps = {List{"crop", view, file, 30, 20},
                  List{"resize", kSide, kSide, "bicubic", true, "pillow"}};
    if (file % 3 == 1)
      steps.emplace_back(List{"clahe", 2, 2, 3.0});  // which the device leaves to the CPU
    if (file % 3 == 2) steps.emplace_back(List{"color_space", "lab", false});
    const Tensor table = Tensor::copy_of(DType::float32, {std::ssize(table_)}, table_.data());
    steps.emplace_back(List{"lookup", table, "float32", 0.0});
    return steps;
  }

  // An emulated device's memory can be read as it is.
  std::vector<uint8_t> batch_by(const RecordingRenderer::Options& options) {
    RecordingRenderer renderer(options);
    const Tensor batch =
        renderer.lease(DType::float32, {std::ssize(files_) * kViews, 3, kSide, kSide});
    std::vector<RecordedJob> jobs;
    for (int i = 0; i < std::ssize(files_); ++i) {
      RecordedJob& job = jobs.emplace_back();
      job.open = [this, i] { return RecordedImage::of_file(files_[i], 3); };
      for (int view = 0; view < kViews; ++view) {
        job.views.push_back({steps_of(i, view), Layout::nchw, batch.row(i * kViews + view)});
      }
    }
    failures_ = renderer.render(jobs);
    if (!failures_.empty()) return {};
    return {batch.bytes().begin(), batch.bytes().end()};
  }

  EmulatedGpu gpu_;
  std::vector<Tensor> files_;
  std::array<float, size_t{3} * Lookup::kEntries> table_{};
  std::vector<DecodeFailure> failures_;
};

TEST_F(RecordingRendererTest, GivesTheSameBatchOnAnyThreadsAndOnADevice) {
  const std::vector<uint8_t> expected = batch_by({.threads = 1});
  ASSERT_FALSE(expected.empty());
  EXPECT_EQ(batch_by({.threads = 3}), expected);
  EmulatedGpu::segment_launches = 0;
  EXPECT_EQ(batch_by({.threads = 2, .cuda = 0}), expected);
  EXPECT_GT(EmulatedGpu::segment_launches, 0);
  EXPECT_EQ(EmulatedGpu::live_allocations, 0);
}

TEST_F(RecordingRendererTest, NamesTheJobWhoseFileIsCut) {
  files_[3].shape = {files_[3].shape[0] - 1200};
  for (const std::optional<int> cuda : {std::optional<int>(), std::optional(0)}) {
    batch_by({.threads = 2, .cuda = cuda});
    ASSERT_EQ(failures_.size(), 1);
    EXPECT_EQ(failures_.front().first, 3);
  }
}

TEST(RecordedSteps, AreRefusedIfTheyWouldReachBeyondTheirMemory) {
  const Tensor short_table = Tensor::allocate(DType::float32, {Lookup::kEntries});
  for (const List& step : {List{"crop", 5, 5, 10, 10}, List{"lookup", short_table, "uint8", 255.0},
                           List{"paste", 0, 0, 8, 8, short_table}, List{"median", 17},
                           List{"resize", 4}, List{"no such step"}}) {
    Program program(ImageType::of({10, 10}, 3, DType::uint8));
    EXPECT_THROW(append_steps(program, {step}), Error) << Value(step).to_string();
  }
}

}  // namespace
}  // namespace stoker::device
