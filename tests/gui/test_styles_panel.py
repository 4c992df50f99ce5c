from pathlib import Path

import numpy as np
import pytest
from driving import canvas_of, choose_glioma, click, image_is_chosen, wait
from qtpy.QtCore import QPoint

import napari_cddsa as cddsa
from napari_cddsa.files.model_file import Weights
from napari_cddsa.files.models import read_weights
from napari_cddsa.gui.model_entries import ModelEntry
from napari_cddsa.gui.styles.takeaway import FigureDialog


def settle(qtbot, ours):
    wait(qtbot, lambda: ours.preview.layer is not None and not ours.preview.lane.busy and not ours.lane.busy)


@pytest.fixture
def styles(qtbot, viewer, panel, retina):
    ours = panel("Styles")
    viewer.add_image(retina.pixels[::2, ::2, ::-1][..., ::-1] // 2, name="dark")
    viewer.open_sample("napari-cddsa", "retina")
    image_is_chosen(qtbot, ours)
    click(qtbot, ours.begin)
    settle(qtbot, ours)
    return ours


def test_sliders_mix_by_equation_8_and_a_drag_ends_on_its_last_value(qtbot, styles, fundus, retina):
    thumbnails, result = styles.bank.thumbnails, fundus.segment(retina)
    click(qtbot, thumbnails.viewport(), thumbnails.visualItemRect(thumbnails.item(1)).center())
    for value in np.linspace(1, -0.4, 30):
        styles.weights.sliders[1].setValue(value)
    settle(qtbot, styles)
    code = 0.5 * result.style - 0.4 * np.array(fundus.card.style_bank[1].code)
    assert np.abs(styles.preview.layer.data.astype(int) - fundus.restyle(result, code)).max() <= 2
    qtbot.keyClick(canvas_of(styles), "w")
    assert not styles.preview.layer.visible
    styles.mixer.reset()
    settle(qtbot, styles)
    assert np.array_equal(styles.preview.layer.data, fundus.restyle(result, result.style))


def test_the_map_the_blend_and_single_dimensions(qtbot, styles):
    styles.tabs.setCurrentIndex(1)
    qtbot.wait(200)
    canvas, places = styles.map.canvas.native, []
    for offset in (-60, 60):
        click(qtbot, canvas, canvas.rect().center() + QPoint(offset, 0))
        places.append(styles.map.project(styles.mixer.code)[0])
    assert places[1][0] > places[0][0]
    assert places[1][1] == pytest.approx(places[0][1], abs=1e-3)
    styles.blend.slider.setValue(1.5)
    assert np.allclose(styles.mixer.code, 1.5 * styles.mixer.codes[0] - 0.5 * styles.mixer.work.result.style, atol=1e-4)
    styles.tabs.setCurrentIndex(3)
    styles.dimensions.sliders[2].setValue(0.75)
    assert styles.mixer.code[2] == pytest.approx(0.75, abs=1e-3)


def test_muting_every_channel_takes_the_mask_away(qtbot, styles):
    styles.tabs.setCurrentIndex(4)
    wait(qtbot, lambda: styles.inspector.found)
    assert styles.inspector.found.dice > 0.85
    table = styles.inspector.table
    click(qtbot, table.viewport(), table.visualRect(table.model().index(0, 2)).center())
    assert len(styles.mixer.muted) == 7
    styles.mixer.mute(range(8))
    wait(qtbot, lambda: styles.inspector.found.dice < 0.5)


def test_banks_figures_and_copies(qtbot, styles, tmp_path):
    styles.bank.add_open_images()
    wait(qtbot, lambda: styles.mixer.bank[-1].name == "dark")
    styles.gallery.draw()
    styles.bank.add_favourite()
    styles.bank.save(path := tmp_path / "a.styles.json", "favourites")
    kept = styles.mixer.bank.pop()
    styles.bank.load(path)
    wait(qtbot, lambda: styles.mixer.bank[-1] == kept)
    path.write_text(path.read_text().replace(styles.mixer.work.model.checksum, "other"))
    styles.bank.load(path)
    wait(qtbot, lambda: "other weights" in styles.status.message.text())
    for title in ("Anatomy channels", "Reconstruction", "Random styles", "Swap matrix"):
        styles.takeaway.buttons[title].click()
        wait(qtbot, lambda title=title: title in [each.windowTitle() for each in styles.findChildren(FigureDialog)])
    styles.takeaway.write_copies(tmp_path / "copies")
    wait(qtbot, lambda: "Wrote" in styles.status.message.text())
    assert [cddsa.read_scan(path).synthetic for path in (tmp_path / "copies" / "image").iterdir()] == [True] * 4


def test_two_models_get_a_row_each(qtbot, styles):
    button, weights = styles.takeaway.buttons["Two models"], read_weights("fundus")
    assert not button.isEnabled()
    other = Weights(
        weights.card.model_copy(update={"name": "other"}),
        {**weights.tensors, "segmenter.2.bias": np.float32([-99, -99])},
    )
    styles.session.entries.append(ModelEntry(Path("other"), other.card, lambda: other))
    styles.session.models_changed.emit()
    button.click()
    wait(qtbot, lambda: styles.findChild(FigureDialog))
    figure = np.asarray(styles.findChild(FigureDialog).figure)
    outlined_rows = np.flatnonzero((figure[:, :124, 1] > figure[:, :124, 0] + 20.0).any(1))  # green, in the first cells
    assert len(outlined_rows) > 30
    assert outlined_rows.max() < 0.6 * len(figure)


def test_a_volume_has_one_style_throughout(qtbot, viewer, panel, glioma, head):
    ours = panel("Styles")
    viewer.open_sample("napari-cddsa", "head")
    choose_glioma(qtbot, ours)
    click(qtbot, ours.begin)
    settle(qtbot, ours)
    ours.gallery.draw()
    settle(qtbot, ours)
    assert ours.mixer.work.result.padded_anatomy.cache_info().currsize <= 3
    expected = glioma.restyle_slice(glioma.encode(head), ours.mixer.code, 30)
    assert np.array_equal(ours.preview.layer.data[30], expected)


def test_the_preview_leaves_with_its_panel(qtbot, styles, panel):
    panel("Segment")
    wait(qtbot, lambda: not styles.preview.layer.visible)
    panel("Styles")
    wait(qtbot, lambda: styles.preview.layer.visible)
