import json

import pytest
from stress.every_source import MAKERS
from stress.scenario import CTRL_C_SECONDS, IS_FULL, output_of

# As groups, and samples in each. The rest are ten times ImageNet.
TEN_TIMES = {
    "coco": (1000, 1183),  # COCO's training set
    "image_pairs": (1000, 1183),
    "yolo": (1000, 1183),
    "voc": (100, 1154),  # VOC 2012's trainval
    "zip": (1000, 1281),  # ImageNet itself, as its members take real space
    "clips": (1010, 132),  # UCF101's videos, of about 200 frames
    "videos": (1000, 2400),  # Kinetics-400
    "video_windows": (1010, 132),  # UCF101
    "windows": (8400, 4300),  # Human3.6M's takes
}


@pytest.mark.parametrize("name", MAKERS if IS_FULL else ["windows"])
def test_a_source_of_ten_times_the_usual_size(name, tmp_path):
    size = TEN_TIMES.get(name, (10_000, 1281)) if IS_FULL else (300, 2)
    figures = json.loads(output_of("ten_times", name, tmp_path, *size))
    stages = figures["stages"]
    times = [f"{name} {s['seconds']:.1f} s ({s['deaf']:.1f})" for name, s in stages.items()]
    print(f"{figures['megabytes']:,} MB; seconds (and longest wait of Ctrl-C):", *times)
    if IS_FULL:
        assert [name for name, stage in stages.items() if stage["deaf"] > CTRL_C_SECONDS] == []
