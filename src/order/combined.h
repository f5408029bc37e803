// Orders made of several others.
#pragma once

#include "order/order.h"

namespace stoker {

struct OrderPart {
  OrderPointer order;
  int64_t first;            // the offset added to its sample numbers
  int64_t first_epoch = 0;  // in a mix, this keeps parts with equal shuffles from matching
};

// One finite order after another.
OrderPointer concatenated(std::vector<OrderPart> parts);

// Gives `count` positions an epoch, spread among the parts by their positive weights. Each part
// continues through its own epochs from where it stopped, so all its samples are equally frequent.
OrderPointer interleaved(std::vector<OrderPart> parts, std::span<const double> weights,
                         int64_t count);

}  // namespace stoker
