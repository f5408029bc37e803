"""A model of bare tensors, updated by hand, computes in float64. The cure is float32."""

import torch
from common import Stopwatch, epochs_for, options

torch.manual_seed(0)
torch.set_num_threads(1)
torch.set_default_dtype(torch.float32 if options.cure else torch.float64)
inputs, targets = torch.randn(256, 768), torch.randn(256, 768)
weights = [(torch.randn(768, 768) / 30).requires_grad_() for _ in range(2)]
stopwatch = Stopwatch()
for _ in range(epochs_for(3)):
    for _ in range(20):
        loss = ((inputs @ weights[0]).relu() @ weights[1] - targets).square().mean()
        loss.backward()
        for weight in weights:
            change = 0.01 * weight.grad
            weight.data -= change
            weight.grad = None
    stopwatch.epoch_ended()
