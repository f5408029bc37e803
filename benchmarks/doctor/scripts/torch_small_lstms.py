"""Many small LSTMs, and a wasteful gather that is not the cause. The cure is a larger batch."""

from common import options
from torch_common import train
from torch_skeleton import Skeleton, gather_columns, poses

model = Skeleton(parts=24, columns=3, gather=gather_columns)
train(model, poses(64, frames=40, columns=72, batch_size=8 if options.cure else 2))
