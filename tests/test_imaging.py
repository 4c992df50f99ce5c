"""Metrics, measurements and editing tools, against geometry and SimpleITK."""

import numpy as np
import pytest
import SimpleITK as sitk
from phantoms import lesion

from napari_cddsa import Scan
from napari_cddsa.core.card import FUNDUS_STRUCTURES, named_structures
from napari_cddsa.imaging import editing
from napari_cddsa.imaging.frames import Box, PhotographFrame
from napari_cddsa.imaging.measurements import measure
from napari_cddsa.imaging.metrics import added_path_length, dice, surface_distances

SPACING = (3.0, 0.5, 0.8)


def ball(radius, centre=(30, 30, 30), shape=(20, 120, 76)):
    return np.linalg.norm(np.moveaxis(np.indices(shape), 0, -1) * SPACING - centre, axis=-1) <= radius


@pytest.mark.parametrize("seed", range(3))
def test_surface_distance_agrees_with_simpleitk(seed):
    masks, distances = [lesion(seed)[1], lesion(seed + 9)[1]], []
    images = [sitk.GetImageFromArray(np.pad(mask, 1)) for mask in masks]
    for image in images:
        image.SetSpacing(SPACING[::-1])
    surfaces = [sitk.BinaryContour(image, fullyConnected=False) for image in images]
    for own, other in (surfaces, surfaces[::-1]):
        field = sitk.GetArrayFromImage(sitk.SignedMaurerDistanceMap(other, squaredDistance=False, useImageSpacing=True))
        distances.append(field[sitk.GetArrayFromImage(own) > 0].clip(0))
    found = surface_distances(*masks, SPACING)
    assert found.assd == pytest.approx(np.concatenate(distances).mean(), abs=0.02)
    assert found.hd95 == pytest.approx(max(np.percentile(each, 95) for each in distances), abs=0.02)


def test_a_missed_island_and_an_empty_mask_count():
    assert surface_distances(ball(8), ball(8) | ball(4, (30, 50, 50)), SPACING).assd > 0.5
    assert surface_distances(ball(8), ball(-1), SPACING).assd > 100


def test_a_ball_has_its_volume_and_diameter():
    scan = Scan(ball(1).astype(np.int16), np.diag([*SPACING, 1])[[2, 1, 0, 3]])
    found = measure(ball(20).astype(np.uint8), scan, named_structures(1))
    assert found == pytest.approx({"volume_ml": 33.5, "longest_axial_diameter_mm": 40}, rel=0.025)


def test_cup_to_disc_ratios_and_a_cup_that_stays_inside():
    labels = np.zeros((100, 100), np.uint8)
    labels[10:90, 20:70], labels[20:60, 30:40] = 1, 2
    found = measure(labels, Scan(np.zeros((100, 100, 3), np.uint8)), FUNDUS_STRUCTURES)
    assert [found[key] for key in ("vertical_cdr", "horizontal_cdr", "area_ratio", "rim_top_px")] == [0.5, 0.2, 0.1, 10]
    grown = editing.edit(labels, 2, lambda mask: editing.grow(mask, 15, (1, 1)), fundus=True)
    assert np.array_equal(grown > 0, labels > 0)
    assert (grown == 2).sum() > (labels == 2).sum()


@pytest.mark.parametrize("seed", range(8))
def test_a_crop_comes_back_to_its_place(seed):
    random = np.random.default_rng(seed)
    ramp = np.add.outer(np.arange(200), 2 * np.arange(260)).astype(np.float32)
    frame = PhotographFrame(Box(*random.integers(-20, 120, 2).tolist(), int(random.integers(60, 200))), 96, ramp.shape)
    assert (
        np.abs(frame.restore(frame.cut(ramp)) - ramp[frame.region])[8:-8, 8:-8].max() < 0.35
    )  # half a pixel off would give 0.5


def test_margins_are_in_millimetres():
    assert dice(editing.grow(ball(12), 6, SPACING), ball(18)) > 0.95
    assert dice(editing.grow(ball(18), -6, SPACING), ball(12)) > 0.9
    assert dice(editing.smooth(ball(12) | ball(0.9, (9, 8, 8)), 1, SPACING), ball(12)) > 0.97


def test_islands_holes_and_slices():
    large, small = ball(10), ball(4, (30, 50, 50))
    assert np.array_equal(editing.keep_largest(large | small), large)
    assert np.array_equal(editing.delete_island(large | small, (10, 60, 38)), small)
    assert np.array_equal(editing.fill_holes(large & ~ball(4)), large)
    assert np.flatnonzero(editing.clear_beyond(large, 10, above=True).any((1, 2))).max() == 10
    sparse = ball(20) & np.isin(np.arange(20), (4, 7, 10, 13, 16))[:, None, None]
    assert dice(editing.interpolate(sparse, SPACING), ball(20)) > 0.94


def test_added_path_is_the_new_outline():
    before, after = np.zeros((2, 30, 30), bool)
    before[5:15, 5:15], after[5:15, 5:18] = True, True
    assert added_path_length(before, after, (2.0, 0.5)) == 10 * 2.0 + 2 * 3 * 0.5
