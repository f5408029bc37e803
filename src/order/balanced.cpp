#include "order/distinct_draws.h"
#include "order/samplers.h"

namespace stoker {
namespace {

class Balanced final : public Order {
 public:
  Balanced(Groups classes, int classes_per_batch, int examples_per_class, int64_t seed)
      : classes_(std::move(classes)),
        classes_per_batch_(classes_per_batch),
        examples_(examples_per_class),
        batch_size_(classes_per_batch_ * examples_),
        seed_(seed) {}

  int64_t size() const override { return kEndless; }

  // With millions of classes, every table read misses the CPU cache. Each pass prefetches what the
  // next one reads, so that the misses overlap.
  void look_up(int64_t epoch, std::span<int64_t> positions) const override {
    for (std::span<int64_t> rest = positions; !rest.empty();) {
      const int64_t batch = rest.front() / batch_size_;
      const int64_t first = batch * batch_size_;
      size_t count = 0;
      while (count < rest.size() && rest[count] >= first && rest[count] - first < batch_size_) {
        rest[count++] -= first;
      }
      find_slots(key_of(epoch, batch), rest.first(count));
      rest = rest.subspan(count);
    }
    for (int64_t& slot : positions) slot = classes_.samples()[slot];
  }

  // Draws another sample of the same class, if possible one that the batch does not already hold.
  int64_t replacement(int64_t epoch, int64_t position, int attempt) const override {
    if (attempt >= kAttemptsInClass) return Order::replacement(epoch, position, attempt);
    const uint64_t key = key_of(epoch, position / batch_size_);
    const int64_t block = position % batch_size_ / examples_;
    const std::span<const int64_t> members = classes_[draw_classes(key)[block]];
    const int64_t size = std::ssize(members);
    Rng rng(make_key(SamplerDraw::replacement, key, position, attempt));
    if (size <= examples_ || attempt >= kAttemptsInClass / 2) return members[rng.below(size)];
    const DistinctDraws draws = draw_examples(key, block, size);
    std::vector<int64_t> held(static_cast<size_t>(examples_));
    for (int64_t i = 0; i < examples_; ++i) held[i] = draws[i];
    std::ranges::sort(held);
    int64_t other = rng.below(size - examples_);
    for (const int64_t taken : held) other += taken <= other ? 1 : 0;
    return members[other];
  }

 private:
  // After this many attempts, the class is assumed to have no good sample.
  static constexpr int kAttemptsInClass = 64;

  uint64_t key_of(int64_t epoch, int64_t batch) const {
    return make_key(SamplerDraw::classes, seed_, epoch, batch);
  }

  DistinctDraws draw_classes(uint64_t key) const {
    return {classes_.count(), classes_per_batch_, key};
  }

  DistinctDraws draw_examples(uint64_t key, int64_t block, int64_t class_size) const {
    return {class_size, std::min(examples_, class_size),
            make_key(SamplerDraw::examples, key, block)};
  }

  // Replaces row numbers within one batch by indices into the table of samples.
  void find_slots(uint64_t key, std::span<int64_t> rows) const {
    const DistinctDraws chosen = draw_classes(key);
    const int64_t* starts = classes_.starts();
    for (size_t i = 0; i < rows.size(); i += static_cast<size_t>(examples_)) {
      __builtin_prefetch(starts + chosen[rows[i] / examples_]);
    }
    for (auto row = rows.begin(); row != rows.end();) {
      const int64_t block = *row / examples_;
      const int64_t* start = starts + chosen[block];
      const int64_t size = start[1] - start[0];
      const DistinctDraws examples = draw_examples(key, block, size);
      const int64_t first = block * examples_;
      for (; row != rows.end() && *row >= first && *row - first < examples_; ++row) {
        // A small class uses all of its samples before it repeats any.
        const int64_t number = *row - first;
        *row = start[0] + examples[number < size ? number : number % size];
        __builtin_prefetch(classes_.samples() + *row);
      }
    }
  }

  Groups classes_;
  int64_t classes_per_batch_;
  int64_t examples_;
  int64_t batch_size_;
  int64_t seed_;
};

}  // namespace

OrderPointer balanced_order(Groups classes, int classes_per_batch, int examples_per_class,
                            int64_t seed) {
  return std::make_shared<Balanced>(std::move(classes), classes_per_batch, examples_per_class,
                                    seed);
}

}  // namespace stoker
