// Orders made of several others.
#pragma once

#include "order/order.h"

namespace stoker {

struct OrderPart {
  OrderPointer order;
  int64_t first;            // is added to the numbers of its samples
  int64_t first_epoch = 0;  // in a mix, where it starts, so that equal shuffles differ
};

// One finite order after another.
OrderPointer concatenated(std::vector<OrderPart> parts);

// `count` positions an epoch, dealt evenly among the parts by their positive weights. Each part
// goes on through its own epochs from where it was, so none of its samples is favoured.
OrderPointer interleaved(std::vector<OrderPart> parts, std::span<const double> weights,
                         int64_t count);

}  // namespace stoker
