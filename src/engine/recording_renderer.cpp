#include "engine/recording_renderer.h"

#include <deque>

#include "base/fail.h"
#include "base/system/parallel.h"
#include "storage/cache_folder.h"

namespace stoker {
namespace {

// A DataLoader keeps nothing for each file, so most indexes stay in the disk cache.
constexpr int64_t kRecordedIndexMemory = int64_t{64} << 20;

}  // namespace

struct RecordingRenderer::Stages {
  explicit Stages(SeekIndexStore* seek_indexes) : cpu(seek_indexes), gpu(cpu, seek_indexes, true) {}

  CpuImageStage cpu;
  GpuImageStage gpu;
};

RecordingRenderer::RecordingRenderer(const Options& options) : options_(options) {
  if (options.cache_name) {
    seek_indexes_ =
        std::make_unique<SeekIndexStore>(cache_folder(), *options.cache_name, kRecordedIndexMemory);
  }
  if (options.cuda)
    device_ = std::make_unique<device::Device>(*options.cuda, device::kDefaultWorkspace);
}

RecordingRenderer::~RecordingRenderer() {
  buffers_.close();
  if (device_) device_->close();
}

Tensor RecordingRenderer::lease(DType dtype, const Shape& shape) {
  if (!device_) return buffers_.lease(dtype, shape);
  device_->batches->fence_returned();
  return device_->batches->lease(dtype, shape);
}

void RecordingRenderer::flush() {
  if (seek_indexes_) seek_indexes_->flush();
}

std::vector<DecodeFailure> RecordingRenderer::render(std::span<const RecordedJob> jobs) {
  std::optional<device::DeviceBatch> batch;
  if (device_) batch.emplace(*device_);
  std::vector<DecodeFailure> failed;
  parallel_for(std::ssize(jobs), options_.threads, [&](int64_t number) {
    try {
      run(jobs[number], static_cast<int>(number), batch ? &*batch : nullptr);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::decode) throw;
      const std::lock_guard lock(mutex_);
      failed.emplace_back(number, error.what());
    }
  });
  if (batch && failed.empty()) {
    batch->queue();
    batch->wait();
  }
  return failed;
}

std::unique_ptr<RecordingRenderer::Stages> RecordingRenderer::take_stages() {
  const std::lock_guard lock(mutex_);
  if (idle_stages_.empty()) return std::make_unique<Stages>(seek_indexes_.get());
  std::unique_ptr<Stages> stages = std::move(idle_stages_.back());
  idle_stages_.pop_back();
  return stages;
}

void RecordingRenderer::run(const RecordedJob& job, int number, device::DeviceBatch* batch) {
  const std::shared_ptr<const RecordedImage> image = job.open();
  std::deque<Field> fields;
  std::exception_ptr error;
  // Stages that are interrupted by an exception are dropped, with the work that they hold.
  std::unique_ptr<Stages> stages = take_stages();
  for (const RecordedView& view : job.views) {
    Field& field = fields.emplace_back(image->field);
    Program& program = field.program.value();
    append_steps(program, view.steps);
    program.set_layout(view.layout);
    const Tensor& destination = view.destination;
    if (program.output().dtype != destination.dtype ||
        program.output().bytes() != destination.size_in_bytes()) {
      fail(ErrorKind::shape, "a recording of {}x{} pixels does not fit its place, of shape {}.",
           program.size().width, program.size().height, destination.shape.to_string());
    }
    if (batch != nullptr) {
      stages->gpu.add(field, image->spec, {*batch, number, destination.data}, error);
    } else {
      stages->cpu.add(field, image->spec, destination.data, error);
    }
  }
  LoaderStatistics unread;
  stages->cpu.run(unread);
  {
    const std::lock_guard lock(mutex_);
    idle_stages_.push_back(std::move(stages));
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace stoker
