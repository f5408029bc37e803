"""A few LSTMs behind a column-by-column gather of wide poses. The cure gathers at once."""

from common import options
from torch_common import train
from torch_skeleton import Skeleton, gather_at_once, gather_columns, poses

model = Skeleton(parts=3, columns=128, gather=gather_at_once if options.cure else gather_columns)
train(model, poses(400, frames=30, columns=384, batch_size=16))
