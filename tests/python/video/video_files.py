"""Makes videos with the ffmpeg program, and decodes them with it for reference."""

import json
import shlex
import shutil
import subprocess

import numpy as np
import pytest

SHARES = {"bt709": (0.2126, 0.0722), "bt2020nc": (0.2627, 0.0593), "smpte240m": (0.212, 0.087)}


def run(program, *arguments):
    if shutil.which(program) is None:
        pytest.skip(f"{program} is not installed")
    done = subprocess.run([program, "-v", "error", *map(str, arguments)], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout


def ffmpeg(command, *paths):
    """Each {} of the command stands for the next path."""
    left = list(paths)
    return run("ffmpeg", "-y", *(left.pop(0) if w == "{}" else w for w in shlex.split(command)))


def encode(path, options="-c:v libx264", frames=48, size="96x64", rate=24):
    """A moving pattern, in which no two frames are alike."""
    path.parent.mkdir(parents=True, exist_ok=True)
    pattern = f"testsrc2=size={size}:rate={rate}:duration={frames / rate}"
    ffmpeg(f"-f lavfi -i {pattern} -threads 1 {options} {{}}", path)
    return path


def probe(path, entries, stream=0):
    options = ["-select_streams", f"v:{stream}", "-show_entries", entries, "-of", "json"]
    return json.loads(run("ffprobe", *options, path))


def packets(path):
    """The offset and the size of each packet, in decoding order."""
    return [(int(p["pos"]), int(p["size"])) for p in probe(path, "packet=pos,size")["packets"]]


class Reference:
    """FFmpeg's sequential decode of a file, unrotated."""

    def __init__(self, path, stream=0):
        self.stream = probe(path, "stream", stream)["streams"][0]
        layout = self.stream["pix_fmt"]
        self.bits = 10 if "10" in layout[-4:] else 12 if "12" in layout[-4:] else 8
        self.is_full_range = self.stream.get("color_range") == "pc"
        width, height = self.stream["width"], self.stream["height"]
        across, down = (2, 2) if "420" in layout else (2, 1) if "422" in layout else (1, 1)
        chroma = (-(-height // down), -(-width // across))
        raw = ffmpeg(
            f"-threads 1 -flags unaligned -noautorotate -i {{}} -map 0:v:{stream} "
            f"-fps_mode passthrough -pix_fmt {layout} -f rawvideo -",
            path,
        )
        values = np.frombuffer(raw, np.uint8 if self.bits == 8 else np.uint16)
        values = values.reshape(-1, width * height + 2 * np.prod(chroma))
        luma = values[:, : width * height].reshape(-1, height, width)
        planes = values[:, width * height :].reshape(-1, 2, *chroma)
        planes = planes.repeat(down, 2).repeat(across, 3)[:, :, :height, :width]
        self.yuv = np.stack([luma, planes[:, 0], planes[:, 1]], -1)

    def __len__(self):
        return len(self.yuv)

    def rgb(self, frames):
        """The formula of docs/video.md, unrounded."""
        y, u, v = np.moveaxis(self.yuv[frames].astype(np.float64), -1, 0)
        step, top = 2 ** (self.bits - 8), 2**self.bits - 1
        y = y / top if self.is_full_range else (y / step - 16) / 219
        u, v = ((c - 128 * step) / (top if self.is_full_range else 224 * step) for c in (u, v))
        kr, kb = SHARES.get(self.stream.get("color_space"), (0.299, 0.114))
        red, blue = y + 2 * (1 - kr) * v, y + 2 * (1 - kb) * u
        green = (y - kr * red - kb * blue) / (1 - kr - kb)
        return np.clip(255 * np.stack([red, green, blue], -1), 0, 255)
