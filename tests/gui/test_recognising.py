import numpy as np

from napari_cddsa import Scan


def test_a_square_scan_that_another_reader_transposed_is_turned_back():
    from napari_cddsa.gui.shown import recognise

    pixels = np.random.default_rng(0).integers(0, 1000, (12, 40, 40))
    shown = recognise(pixels.transpose(0, 2, 1), False, "layer", Scan(pixels, np.eye(4)))
    assert np.array_equal(shown.to_scan(pixels.transpose(0, 2, 1)), pixels)
