"""ImageDataGenerator's settings, and its methods on arrays."""

from __future__ import annotations

import inspect
import math
import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stoker import ArgumentError, Error, ShapeError, ops
from stoker.keras import _settings, _transforms

EPSILON = 1e-6  # added to a standard deviation before dividing by it
Shift = float | Sequence[float]


class Augmenter:
    _revision = 0  # counts changes of settings, so that flows know when to rebuild their pipelines

    def __init__(
        self,
        featurewise_center: bool = False,
        samplewise_center: bool = False,
        featurewise_std_normalization: bool = False,
        samplewise_std_normalization: bool = False,
        zca_whitening: bool = False,
        zca_epsilon: float = 1e-6,
        rotation_range: float = 0,
        width_shift_range: Shift = 0.0,
        height_shift_range: Shift = 0.0,
        brightness_range: Sequence[float] | None = None,
        shear_range: float = 0.0,
        zoom_range: float | Sequence[float] = 0.0,
        channel_shift_range: float = 0.0,
        fill_mode: str = "nearest",
        cval: float = 0.0,
        horizontal_flip: bool = False,
        vertical_flip: bool = False,
        rescale: float | None = None,
        preprocessing_function: Callable[[NDArray[Any]], Any] | None = None,
        data_format: str | None = None,
        validation_split: float = 0.0,
        interpolation_order: int = 1,
        dtype: Any = None,
        *,
        dialect: Literal["new", "old"] = "new",
    ) -> None:
        self.featurewise_center = featurewise_center
        self.samplewise_center = samplewise_center
        self.featurewise_std_normalization = featurewise_std_normalization
        self.samplewise_std_normalization = samplewise_std_normalization
        self.zca_whitening = zca_whitening
        self.zca_epsilon = zca_epsilon
        self.rotation_range = rotation_range
        self.width_shift_range = width_shift_range
        self.height_shift_range = height_shift_range
        self.brightness_range = brightness_range
        self.shear_range = shear_range
        zoom: Any = zoom_range
        is_number = isinstance(zoom, numbers.Real)
        self.zoom_range = _pair("zoom_range", (1 - zoom, 1 + zoom) if is_number else zoom)
        self.channel_shift_range = channel_shift_range
        self.fill_mode = fill_mode
        self.cval = cval
        self.horizontal_flip = horizontal_flip
        self.vertical_flip = vertical_flip
        self.rescale = rescale
        self.preprocessing_function = preprocessing_function
        self.data_format = _settings.data_format_or_default(data_format)
        self._validation_split = validation_split
        self.interpolation_order = interpolation_order
        self.dtype = _settings.dtype_or_default(dtype)
        self.dialect = dialect
        axes = (1, 2, 3) if self.data_format == "channels_first" else (3, 1, 2)
        self.channel_axis, self.row_axis, self.col_axis = axes
        self.mean: Any = None
        self.std: Any = None
        self.zca_whitening_matrix: Any = None

        _settings.check_validation_split(validation_split)
        try:
            ops.KerasAugment(**self._op_arguments())
        except Error as error:
            raise ArgumentError(str(error).replace("KerasAugment", "ImageDataGenerator")) from None
        if _transforms.needs_scipy(self):
            _transforms.scipy_affine_transform()
        self._imply("zca_whitening", "featurewise_center", True)
        self._imply("zca_whitening", "featurewise_std_normalization", False)
        self._imply("featurewise_std_normalization", "featurewise_center", True)
        self._imply("samplewise_std_normalization", "samplewise_center", True)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name in _SETTINGS:
            self._revision += 1

    @property
    def principal_components(self) -> Any:
        """The old name of `zca_whitening_matrix`."""
        return self.zca_whitening_matrix

    @principal_components.setter
    def principal_components(self, matrix: Any) -> None:
        self.zca_whitening_matrix = matrix

    def standardize(self, x: NDArray[Any]) -> NDArray[Any]:
        """Normalises an image or a batch, in place where its type and the steps allow."""
        if self.preprocessing_function:
            x = self.preprocessing_function(x)
        if not self._normalises():
            return x
        x = np.asarray(x)
        if x.dtype.kind != "f" or not x.flags.writeable:
            x = x.astype(np.result_type(x.dtype, np.float32))
        if self.rescale:
            x *= self.rescale
        if self.samplewise_center:
            x -= x.mean()
        if self.samplewise_std_normalization:
            x /= x.std() + EPSILON
        if self._is_fitted("featurewise_center", self.mean):
            x -= self.mean
        if self._is_fitted("featurewise_std_normalization", self.std):
            x /= np.add(self.std, EPSILON)
        if self._is_fitted("zca_whitening", self.zca_whitening_matrix):
            rows = x.reshape(-1, math.prod(x.shape[-3:]))
            x = (rows @ self.zca_whitening_matrix).reshape(x.shape)
        return x

    def get_random_transform(
        self, img_shape: Sequence[int], seed: int | None = None
    ) -> dict[str, Any]:
        """Draws from NumPy's global generator, so a seed gives the same values as in Keras."""
        if seed is not None:
            np.random.seed(seed)
        drawn: dict[str, Any] = {
            "theta": _draw_symmetric(self.rotation_range),
            "tx": _draw_shift(self.height_shift_range, img_shape[self.row_axis - 1]),
            "ty": _draw_shift(self.width_shift_range, img_shape[self.col_axis - 1]),
            "shear": _draw_symmetric(self.shear_range),
        }
        low, high = self.zoom_range
        drawn["zx"], drawn["zy"] = (1, 1) if low == high == 1 else np.random.uniform(low, high, 2)
        drawn["flip_horizontal"] = int(np.random.random() < 0.5 and bool(self.horizontal_flip))
        drawn["flip_vertical"] = int(np.random.random() < 0.5 and bool(self.vertical_flip))
        drawn["channel_shift_intensity"] = _draw_symmetric(self.channel_shift_range) or None
        factors = self.brightness_range
        drawn["brightness"] = None if factors is None else np.random.uniform(factors[0], factors[1])
        return drawn

    def apply_transform(
        self, x: ArrayLike, transform_parameters: Mapping[str, Any]
    ) -> NDArray[Any]:
        """Augments one image by parameters such as `get_random_transform` returns."""
        image = np.asarray(x)
        if image.ndim != 3:
            raise ShapeError(f"expected one image with 3 axes; got the shape {image.shape}.")
        given = transform_parameters.get
        image = np.moveaxis(image, self.channel_axis - 1, -1)
        image = _transforms.warp(image, transform_parameters, self)
        if given("channel_shift_intensity") is not None:
            image = _transforms.shift_channels(image, given("channel_shift_intensity", 0))
        image = _transforms.flip(image, transform_parameters)
        if given("brightness") is not None:
            image = _transforms.brighten(image, given("brightness", 1), self.dialect)
        return np.moveaxis(image, -1, self.channel_axis - 1)

    def random_transform(self, x: ArrayLike, seed: int | None = None) -> NDArray[Any]:
        """Augments one image."""
        return self.apply_transform(x, self.get_random_transform(np.shape(x), seed))

    def fit(
        self, x: ArrayLike, augment: bool = False, rounds: int = 1, seed: int | None = None
    ) -> None:
        """Computes `mean`, `std` and `zca_whitening_matrix`, after rescaling."""
        images = np.array(x, self.dtype)
        self._check_images("fit", images)
        if seed is not None:
            np.random.seed(seed)
        if self.rescale:
            images *= self.rescale
        if augment:
            changed = [self.random_transform(image) for _ in range(rounds) for image in images]
            images = np.array(changed, self.dtype)
        # Summed in float64, because a float32 sum loses its precision over a large data set.
        over: Any = {"axis": (0, self.row_axis, self.col_axis), "keepdims": True, "dtype": "f8"}
        if self.featurewise_center:
            self.mean = images.mean(**over)[0].astype(self.dtype)
            images -= self.mean
        if self.featurewise_std_normalization:
            self.std = np.sqrt(np.square(images).mean(**over))[0].astype(self.dtype)
        if self.zca_whitening:
            self.zca_whitening_matrix = self._whitening_matrix(images.reshape(len(images), -1))

    def _whitening_matrix(self, rows: NDArray[Any]) -> NDArray[Any]:
        if self.dialect == "old":
            basis, variances, _ = np.linalg.svd(rows.T @ rows / len(rows), hermitian=True)
            gains = 1 / np.sqrt(variances + self.zca_epsilon)
        else:
            basis, lengths, _ = np.linalg.svd(rows.T, full_matrices=False)
            gains = math.sqrt(len(rows)) / (lengths + self.zca_epsilon)
        return np.asarray((basis * gains) @ basis.T)

    def _check_images(self, owner: str, images: NDArray[Any]) -> None:
        if images.ndim != 4:
            raise ShapeError(f"{owner}: x must be images with 4 axes; its shape is {images.shape}.")
        if images.shape[self.channel_axis] not in (1, 3, 4):
            warnings.warn(
                f"{owner}: with data_format={self.data_format!r}, x of shape {images.shape} has "
                f"{images.shape[self.channel_axis]} channels, where 1, 3 or 4 are usual.",
                stacklevel=3,
            )

    def _op_arguments(self) -> dict[str, Any]:
        """Returns the arguments of `ops.KerasAugment` for these settings."""
        factors = self.brightness_range
        return {
            "rotation_range": _magnitude(self.rotation_range),
            "width_shift_range": _magnitude(self.width_shift_range),
            "height_shift_range": _magnitude(self.height_shift_range),
            "brightness_range": None
            if factors is None
            else sorted(_pair("brightness_range", factors)),
            "shear_range": _magnitude(self.shear_range),
            "zoom_range": list(self.zoom_range),
            "channel_shift_range": _magnitude(self.channel_shift_range),
            "horizontal_flip": bool(self.horizontal_flip),
            "vertical_flip": bool(self.vertical_flip),
            "cval": self.cval,
            "interpolation_order": self.interpolation_order,
            "dialect": self.dialect,
            "fill_mode": "nearest" if self.fill_mode in _transforms.GRID_MODES else self.fill_mode,
        }

    def _normalises(self) -> bool:
        featurewise = self.featurewise_center or self.featurewise_std_normalization
        samplewise = self.samplewise_center or self.samplewise_std_normalization
        return bool(self.rescale or featurewise or samplewise or self.zca_whitening)

    def _imply(self, cause: str, setting: str, value: bool) -> None:
        if getattr(self, cause) and bool(getattr(self, setting)) != value:
            setattr(self, setting, value)
            warnings.warn(
                f"ImageDataGenerator: `{cause}` sets `{setting}` to {value}.", stacklevel=3
            )

    def _is_fitted(self, setting: str, statistic: Any) -> bool:
        if getattr(self, setting) and statistic is None:
            warnings.warn(
                f"ImageDataGenerator: `{setting}` is skipped until `.fit(images)` has been called.",
                stacklevel=3,
            )
        return bool(getattr(self, setting)) and statistic is not None


_SETTINGS = {*inspect.signature(Augmenter).parameters, "mean", "std", "zca_whitening_matrix"}


def _pair(name: str, value: Any) -> list[float]:
    if np.shape(value) != (2,) or not all(isinstance(item, numbers.Real) for item in value):
        raise ArgumentError(f"ImageDataGenerator: {name} must be (low, high); got {value!r}.")
    return list(value)


def _magnitude(limit: Any) -> Any:
    """Keras takes None and False for 0, and either sign. A list is left as it is."""
    plain = np.asarray(limit).tolist() or 0
    return abs(plain) if isinstance(plain, numbers.Real) else plain


def _draw_symmetric(limit: float) -> float:
    return np.random.uniform(-limit, limit) if limit else 0


def _draw_shift(shift: Any, side: int) -> float:
    shift = _magnitude(shift)
    if not shift:
        return 0
    if isinstance(shift, float):
        drawn = _draw_symmetric(shift)
    else:
        drawn = np.random.choice(shift) * np.random.choice([-1, 1])
    return drawn * side if np.max(shift) < 1 else drawn
