"""Every weight is logged as JSON at every step. The cure logs at every hundredth."""

import itertools
import json

from common import options, scratch
from torch.utils.data import DataLoader
from torch_common import convnet, images, train

model, log, steps = convnet(48), scratch() / "weights.json", itertools.count()


def log_weights():
    if next(steps) % (100 if options.cure else 1) == 0:
        log.write_text(json.dumps({k: v.tolist() for k, v in model.state_dict().items()}))


train(model, DataLoader(images(480), batch_size=16), after_step=log_weights)
