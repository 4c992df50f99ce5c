"""Each quick path against the plain torch modules."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import napari_cddsa as cddsa
from napari_cddsa.core.card import FUNDUS_STRUCTURES, Architecture, Output
from napari_cddsa.imaging.cleanup import photograph_labels
from napari_cddsa.imaging.frames import Box, PhotographFrame, intensity_window
from napari_cddsa.imaging.metrics import psnr
from napari_cddsa.networks.cddsa import Networks
from napari_cddsa.networks.compiled import Compiled, can_compile
from napari_cddsa.networks.folding import fold_batch_norm
from napari_cddsa.networks.ncnn_graph import to_graph
from napari_cddsa.networks.painting import Painter


@pytest.mark.skipif(not can_compile(), reason="ncnn is not installed")
@pytest.mark.parametrize("backbone", ["unet", "resnet18"])
@pytest.mark.parametrize(("inputs", "channels", "shape"), [(1, 8, (48, 112)), (3, 5, (16, 16)), (3, 16, (96, 32))])
def test_ncnn_gives_what_torch_gives(backbone, inputs, channels, shape):
    torch.manual_seed(0)
    design = Architecture(backbone=backbone, in_channels=inputs, out_channels=1, anatomy_channels=channels)
    unet, images = Networks(design).requires_grad_(False).anatomy_encoder.unet, torch.randn(2, inputs, *shape)
    for _ in range(30):  # batch norm learns its statistics, so that the deep layers count too
        unet(torch.randn(2, inputs, 64, 64))
    expected = unet.eval()(images)
    fold_batch_norm(unet)
    unet.inner = Compiled(unet, "inner", large_tiles=inputs == 1)
    torch.testing.assert_close(unet(images), expected, atol=2e-4, rtol=0)


def test_tracing_leaves_other_threads_networks_alone():
    other, answers = torch.nn.ReLU(), []

    class Interrupted(torch.nn.Sequential):
        def inner(self, features):
            with ThreadPoolExecutor(1) as pool:
                answers.append(pool.submit(other, torch.tensor([-1.0, 2.0])).result().tolist())
            return self[0](features)

    assert "Convolution" in to_graph(Interrupted(torch.nn.Conv2d(1, 1, 1)), "inner").layers
    assert answers == [[0, 2]]


@pytest.mark.parametrize("decoder", ["shared", "modules"])
@pytest.mark.parametrize(("inputs", "channels"), [(1, 8), (3, 5), (3, 1), (1, 20)])
def test_the_painter_gives_what_the_decoder_gives(decoder, inputs, channels):
    torch.manual_seed(0)
    design = Architecture(decoder=decoder, in_channels=inputs, out_channels=1, anatomy_channels=channels)
    plain, anatomy = Networks(design).requires_grad_(False).decoder, torch.rand(1, channels, 32, 80)
    painter, moments = Painter(plain), []
    begun = painter.begin(anatomy)
    for code in 5 * torch.randn(3, 16):
        moments = moments[:1]
        torch.testing.assert_close(painter.finish(begun, code, moments), plain(anatomy, code[None]), atol=1e-4, rtol=0)


def test_a_padded_slice_is_repainted_with_no_bright_edge(glioma, head):
    result = glioma.encode(cddsa.Scan(head.pixels[28:32, 3:, 2:], head.affine))
    assert glioma.runner.padded_grid(result.view.grid) != result.view.grid
    painted, original = glioma.restyle(result, result.style), result.view.pictures(slice(None))
    assert psnr(original[:, [0, -1]], painted[:, [0, -1]]) > 30
    assert psnr(original[..., [0, -1]], painted[..., [0, -1]]) > 30


@pytest.mark.parametrize("seed", range(12))
def test_outlining_near_the_disc_alone_changes_no_pixel(seed):
    random = np.random.default_rng(seed)
    frame = PhotographFrame(Box(*random.integers(-40, 100, 2), random.integers(90, 400)), 64, (300, 350))
    rows, columns = np.indices((64, 64)) - random.uniform(20, 44, (2, 1, 1))
    margins = np.stack([radius - np.hypot(rows, columns) for radius in (8, 19)]).astype(np.float32)
    expected = np.zeros(frame.shape, np.uint8)
    expected[frame.region] = np.sum([frame.restore(margin) > 0 for margin in margins], axis=0)
    assert np.array_equal(photograph_labels(margins, frame, FUNDUS_STRUCTURES, Output()), expected)


@pytest.mark.parametrize("percentiles", [(0.1, 99.9), (0, 100), (33, 50)])
@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_the_intensity_window_is_numpy_s(percentiles, dtype):
    volume = np.random.default_rng(0).gamma(2, 300, (7, 31, 23)).astype(dtype).transpose(2, 0, 1)
    before = volume.copy()
    assert intensity_window(volume, percentiles) == pytest.approx(np.percentile(volume, percentiles), rel=1e-5)
    assert np.array_equal(volume, before)
