"""Code that looks closely at an image or a tensor finds what it would have found."""

import concurrent.futures

import numpy as np
import pytest
import torch
from dataloader_checks import Photos, compare, jpegs
from PIL import Image, ImageEnhance
from torch.utils.dlpack import to_dlpack
from torchvision import transforms as T
from torchvision.transforms import functional, v2

from stoker.torch import DataLoader

TO_TENSOR = T.ToTensor()


class Subclass(torch.Tensor):
    pass


def through_dlpack(tensor):
    return torch.from_dlpack(to_dlpack(tensor)).clone()


def through_data(tensor):
    other = torch.zeros(1)
    other.data = tensor
    return other


def through_subclass(tensor):
    return torch.Tensor._make_subclass(Subclass, tensor).as_subclass(torch.Tensor)


def through_threads(tensor):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        return torch.stack(list(pool.map(lambda shift: tensor.roll(shift, 1), range(8))))


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("use", [through_dlpack, through_data, through_subclass, through_threads])
def test_uses_that_get_round_torchs_hooks(use, workers):
    compare(lambda: Photos(T.Compose([TO_TENSOR, use])), num_workers=workers)


def test_a_bypass_in_the_function_that_makes_the_tensor_or_in_a_later_batch():
    def convert(image):
        return torch.from_dlpack(to_dlpack(TO_TENSOR(image))).clone()

    account = compare(lambda: torch.utils.data.ConcatDataset([range(3), Photos(convert)]))
    assert "calls to_dlpack" in min(account.notes)


@pytest.mark.skipif(torch.__version__ < "2.9", reason="its to_dlpack asks for the values")
def test_a_bypass_that_was_missed_raises_instead_of_crashing():
    late = Photos(T.Compose([TO_TENSOR, through_dlpack]))
    with pytest.raises(RuntimeError, match="data pointer"):
        list(DataLoader(torch.utils.data.ConcatDataset([Photos(TO_TENSOR), late]), None))


def test_classes_have_their_names():
    def names(image):
        return [type(convert(image)).__name__ for convert in (TO_TENSOR, v2.ToImage())]

    compare(lambda: Photos(names))


KERNELS = {
    "resize": ([40, 50],),
    "pad": ([1, 2],),
    "adjust_contrast": (0.5,),
    "adjust_saturation": (0.5,),
    "adjust_hue": (0.1,),
    "adjust_sharpness": (0.5,),
    "adjust_brightness": (0.5,),
    "autocontrast": (),
    "equalize": (),
    "gaussian_blur": ([3, 3],),
    "hflip": (),
}


@pytest.mark.parametrize("api", [functional, v2.functional])
@pytest.mark.parametrize("is_planar", [False, True])
def test_results_are_laid_out_as_torchvisions(api, is_planar):
    def strides(image):
        tensor = functional.pil_to_tensor(image)
        tensor = tensor.contiguous() if is_planar else tensor
        return {name: getattr(api, name)(tensor, *args).stride() for name, args in KERNELS.items()}

    assert compare(lambda: Photos(strides, jpegs(2))).steps["resize"] == 2


def test_enhancers_keep_their_class_and_attributes():
    def enhance(image):
        enhancer = ImageEnhance.Sharpness(image)
        results = [type(enhancer) is ImageEnhance.Sharpness, enhancer.enhance(1.5)]
        enhancer.image = image.rotate(90)
        return [*results, enhancer.enhance(1.5), np.array(enhancer.degenerate)]

    compare(lambda: Photos(enhance), level=1)


def test_a_size_from_an_iterator_is_not_used_up():
    compare(lambda: Photos(lambda x: Image.fromarray(np.array(x)).resize(map(int, (70, 80)))))
