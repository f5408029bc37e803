#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

namespace stoker {

// The size of an order that never ends. It leaves room to add to a position.
inline constexpr int64_t kEndless = int64_t{1} << 62;

// Which sample comes at each position of each epoch's global stream. It is a pure function of the
// two, so threads, ranks and resuming cannot change it.
class Order {
 public:
  virtual ~Order() = default;

  virtual int64_t size() const = 0;

  // Replaces each position with the number of the sample that comes there.
  virtual void look_up(int64_t epoch, std::span<int64_t> positions) const = 0;

  // Returns the sample that replaces a bad one at `position`, for the given attempt.
  virtual int64_t replacement(int64_t epoch, int64_t position, int attempt) const;

  int64_t at(int64_t epoch, int64_t position) const {
    look_up(epoch, {&position, 1});
    return position;
  }
};

using OrderPointer = std::shared_ptr<const Order>;

// Samples 0 to count - 1.
OrderPointer in_sequence(int64_t count);

// The given samples.
OrderPointer listed_order(std::vector<int64_t> indices);

// A different permutation of `upstream` in each epoch. Each `run` positions stay together, if its
// size is a multiple of that.
OrderPointer shuffled(OrderPointer upstream, int64_t seed, int run = 1);

// `count` positions of `upstream` from `first` on, or as many as it has.
OrderPointer sliced(OrderPointer upstream, int64_t first, int64_t count);

// `times` epochs of `upstream` as one, or with kEndless all of them.
OrderPointer repeated(OrderPointer upstream, int64_t times);

// Every sample of a finite order's epoch 0.
std::vector<int64_t> members_of(const Order& order);

}  // namespace stoker
