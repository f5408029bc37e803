"""Detection data sets with a label file for each image.

These modules find a data set's parts and read the small files that describe it. The engine lists
the images and parses their label files.
"""

from stoker._sources.detection.recognition import detection_source, is_yolo_config
from stoker._sources.detection.voc import voc
from stoker._sources.detection.yolo import yolo

__all__ = ["detection_source", "is_yolo_config", "voc", "yolo"]
