// What an op is given when it runs.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "base/random.h"
#include "image/program/compose.h"
#include "sample/sample.h"

namespace stoker {

class BufferPool;

struct OpContext;

// What only the engine can do for an op.
class OpServices {
 public:
  // Runs the programs of those fields that have one, which leaves their pixels in `tensor`.
  virtual void render(Sample& sample, std::span<const size_t> fields) = 0;
  virtual std::string path_of(int64_t index) const = 0;

  // Another sample of the epoch, drawn with the op's generator and taken through the earlier ops.
  // An op that calls this declares how often in OpEffects::partners. If the partner is a bad
  // sample, so is the row.
  virtual Sample partner(OpContext& context) = 0;

 protected:
  ~OpServices() = default;
};

// The generator of an op's draws, with what else the op may depend on. Most ops take it as an Rng.
struct OpContext : Rng {
  OpContext(uint64_t key, Sample& own_sample, OpServices& own_services)
      : Rng(key), sample(&own_sample), services(&own_services) {}

  Sample* sample;  // has the epoch and the step
  OpServices* services;

  // While an image op plans: the image, and the size that the op's first image had before the op.
  const Field* image = nullptr;
  Size leading_size;
  bool is_view = false;  // the image is another view of the same file
};

// One rank's batch, as a batch op sees it. The values are the op's to write into or replace.
struct BatchFields {
  const Schema& schema;
  std::function<std::string(int64_t index)> path_of;
  // Combines two rows of a field, wherever they are. Only this may touch a field on a GPU.
  std::function<void(size_t field, int64_t first, int64_t second, const Compose&)> compose;
  BufferPool& buffers;  // for the tensors that replace these

  // By field number. Only the fields that are selected, or that an op reads, have a value.
  std::vector<Tensor> tensors = {};
  std::vector<std::vector<std::string>> strings = {};

  std::span<const int64_t> indices = {};  // by row: the sample's number in its source
  std::span<const uint8_t> masked = {};   // by row: whether it is a bad sample, and so blank
  Layout layout = Layout::unset;          // of the images
  int64_t epoch = 0;
  int64_t step = 0;
  int64_t first_position = 0;  // of row 0, in the epoch's global stream
  uint64_t key = 0;            // of (seed, epoch, op); hash a position into it for each draw
};

}  // namespace stoker
