"""Drop-ins for TensorFlow Similarity's samplers. None of them needs TensorFlow.

This package uses only stoker's public API.
"""

from stoker.similarity._multi_shot import (
    MultiShotFileSampler,
    MultiShotMemorySampler,
    TFDatasetMultiShotMemorySampler,
)
from stoker.similarity._records import TFRecordDatasetSampler
from stoker.similarity._sampler import Sampler
from stoker.similarity._selection import select_examples
from stoker.similarity._single_shot import SingleShotMemorySampler

__all__ = [
    "MultiShotFileSampler",
    "MultiShotMemorySampler",
    "Sampler",
    "SingleShotMemorySampler",
    "TFDatasetMultiShotMemorySampler",
    "TFRecordDatasetSampler",
    "select_examples",
]
