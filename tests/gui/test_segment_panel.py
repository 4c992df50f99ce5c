import gc
import weakref

import napari
import numpy as np
import pytest
import SimpleITK as sitk
from driving import choose_glioma, click, image_is_chosen, segment, wait
from napari.layers import Labels
from phantoms import (
    OBLIQUE,
    SAGITTAL,
    lesion,
    read_volume,
    run,
    write_photograph,
    write_series,
    write_translator,
    write_volume,
)
from PIL import Image
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QAbstractButton, QAbstractSpinBox, QApplication, QComboBox, QPushButton
from scipy import ndimage
from test_checkpoints import authors_file

import napari_cddsa as cddsa
from napari_cddsa.gui import layers
from napari_cddsa.gui.letters import edge_letters
from napari_cddsa.gui.model_entries import ImportDialog, open_entry
from napari_cddsa.gui.outlines import outline
from napari_cddsa.gui.segment import search_box
from napari_cddsa.imaging.metrics import dice
from napari_cddsa.imaging.regions import largest_island
from napari_cddsa.translation.translator import load_translator


def world_centre(layer, mask):
    return np.array(layer.data_to_world(ndimage.center_of_mass(mask)))


def assert_anatomy_lies_on_the_mask(panel):
    """The model's own margins, placed as the channels are, must fall where the mask is."""
    work, channel = panel.session.work, layers.with_role(panel.viewer, "anatomy")[0]
    margins = largest_island(work.model.margins(work.result.view)[:, -1] > 0)
    placed = np.asarray(work.shown.place(work.result.view, margins.__getitem__, bool, work.image.ndim)[0])
    assert placed.shape == channel.data.shape
    assert (
        np.abs(world_centre(channel, placed) - world_centre(panel.mask, largest_island(panel.mask.data > 0))).max() < 3
    )


def test_the_sample_is_segmented_edited_and_saved(qtbot, viewer, panel, tmp_path, fundus, retina):
    ours = panel("Segment")
    viewer.open_sample("napari-cddsa", "retina")
    first = segment(qtbot, ours)
    assert np.array_equal(first.data, fundus.segment(retina).labels)
    assert viewer.layers.selection.active is first
    assert_anatomy_lies_on_the_mask(ours)
    click(qtbot, ours.grid)
    assert (viewer.canvas.grid.enabled, sum(layer.visible for layer in viewer.layers)) == (True, 9)
    click(qtbot, ours.grid)
    first.paint((100, 100), 1)
    second = segment(qtbot, ours)
    assert (first in viewer.layers, first.data[100, 100], second.data[100, 100]) == (True, 1, 0)
    first.save(str(tmp_path / "m.png"), plugin="napari-cddsa")
    assert np.array_equal(Image.open(tmp_path / "m.png"), first.data)
    box, before = search_box.box_layer(viewer, viewer.layers["retina"]), ours.session.work.result.box
    automatic = second.data.copy()
    box.data = [box.data[0] + (0, 15)]
    wait(qtbot, lambda: ours.session.work.result.box != before and not ours.busy)
    assert ours.session.work.result.box.left == before.left + 15
    assert ours.mask is second
    assert np.array_equal(second.data, ours.session.work.result.labels)
    assert not layers.tag_of(second).is_edited(second.data)
    second.undo()
    assert np.array_equal(second.data, automatic)
    assert layers.tag_of(second).is_edited(second.data)


def test_a_reused_mask_follows_an_image_that_was_moved(qtbot, viewer, panel):
    ours = panel("Segment")
    (image,) = viewer.open_sample("napari-cddsa", "retina")
    first = segment(qtbot, ours)
    image.translate = (5, 8)
    assert segment(qtbot, ours) is first
    assert np.allclose(first.data_to_world((100, 200)), image.data_to_world((100, 200)))


def test_the_adapt_option_shows_what_the_model_saw(qtbot, viewer, panel, tmp_path, fundus, retina):
    write_photograph(tmp_path / "site" / "eye.png", retina.pixels[::3, ::3])
    ours, path = panel("Segment"), write_translator(tmp_path, tmp_path / "site")
    viewer.open_sample("napari-cddsa", "retina")
    ours.options.adapt.value, ours.options.translator.value = True, path
    expected = fundus.segment(retina, adapter=load_translator(path, "cpu"))
    assert np.array_equal(segment(qtbot, ours).data, expected.labels)
    assert np.array_equal(viewer.layers["translated (synthetic)"].data, expected.view.picture(0).astype(np.uint8))


def test_outlines_are_napari_s_own():
    data = np.zeros((120, 90), np.uint8)
    data[:30, 40:70], data[10:20, 50:60] = 1, 2
    ours, theirs = Labels(data.copy()), Labels(data.copy())
    outline(ours, 3)
    theirs.contour = 3
    for centre in ((100, 5), (28, 41), (60, 60)):
        assert np.array_equal(ours._slice.image.view, theirs._slice.image.view)
        for layer in (ours, theirs):
            layer.paint(centre, 2)
            layer.refresh()


def test_a_volume_waits_for_a_model_and_keeps_its_geometry(qtbot, viewer, panel, tmp_path, glioma, head):
    sitk.WriteImage(sitk.DICOMOrient(sitk.ReadImage(str(head.source)), "ASR"), str(path := tmp_path / "h.nii.gz"))
    ours = panel("Segment")
    viewer.open(path, plugin="napari-cddsa")
    image_is_chosen(qtbot, ours)
    assert (ours.run.isEnabled(), ours.run.toolTip()) == (False, "Choose a model for this volume")
    choose_glioma(qtbot, ours)
    segment(qtbot, ours).save(str(tmp_path / "m.nrrd"))
    assert np.array_equal(read_volume(tmp_path / "m.nrrd"), glioma.segment(cddsa.read_scan(path)).labels)
    assert_anatomy_lies_on_the_mask(ours)
    assert edge_letters(viewer) == list("APRL")
    viewer.dims.order = (1, 0, 2)
    assert edge_letters(viewer) == list("ISRL")
    viewer.dims.order = (0, 1, 2)
    drawn = viewer.add_labels(ours.mask.data.copy(), scale=ours.mask.scale, units="mm")
    drawn.save(str(tmp_path / "drawn.nii.gz"))
    assert np.array_equal(cddsa.read_mask(tmp_path / "drawn.nii.gz", head), glioma.segment(head).labels)


def test_a_photograph_that_napari_opened_sideways(qtbot, viewer, panel, tmp_path, fundus, retina):
    stored = Image.fromarray(np.rot90(retina.pixels[200::2, ::2]))
    (exif := stored.getexif())[274] = 6
    stored.save(path := tmp_path / "eye.jpg", exif=exif)
    ours = panel("Segment")
    (image,) = viewer.open(path, plugin="napari")
    mask = segment(qtbot, ours)
    assert mask.data.shape == image.data.shape[:2]
    assert_anatomy_lies_on_the_mask(ours)
    mask.save(str(tmp_path / "m.png"), plugin="napari-cddsa")
    assert np.array_equal(Image.open(tmp_path / "m.png"), fundus.segment(cddsa.read_scan(path)).labels)


def test_a_volume_from_another_reader_and_a_bare_array(qtbot, viewer, panel, tmp_path, glioma, head):
    ours = panel("Segment")
    with napari.layers._source.layer_source(path=str(head.source)):
        viewer.add_image(head.pixels.T.astype(float))
    choose_glioma(qtbot, ours)
    assert np.array_equal(segment(qtbot, ours).data, glioma.segment(head).labels.T)
    assert_anatomy_lies_on_the_mask(ours)
    viewer.add_image(head.pixels[22:26] + 0)
    segment(qtbot, ours)
    wait(qtbot, lambda: "volume_voxels" in ours.figures.values)
    assert edge_letters(viewer) == [""] * 4


def test_a_late_cancelled_or_empty_result_adds_nothing(qtbot, viewer, panel, retina):
    ours = panel("Segment")
    image = viewer.add_image(retina.pixels)
    image_is_chosen(qtbot, ours)
    ours.segment()
    image.data = retina.pixels * 0
    wait(qtbot, lambda: "dropped" in ours.status.message.text())
    segment(qtbot, ours)
    assert "no optic disc" in ours.status.message.text()
    image.data = retina.pixels
    ours.segment()
    ours.status.cancel.click()
    qtbot.wait(1500)
    assert len(viewer.layers) == 1


def test_twenty_images_leave_nothing_behind(qtbot, viewer, panel, retina, head):
    ours, counts, pixels = panel("Segment"), set(), []
    ours.session.choose(ours.session.entries[1])
    for number in range(20):
        array = head.pixels[22:25] + number if number in (8, 9) else retina.pixels[number::4, ::4].copy()
        pixels.append(weakref.ref(array))
        image = viewer.add_image(array)
        assert segment(qtbot, ours) is not None, (number, ours.status.message.text())
        assert ours.mask.data.shape == array.shape[: image.ndim]
        viewer.layers.remove(image)
        wait(qtbot, lambda: ours.session.work is None)
        counts.add(len(viewer.layers))
    del array, image
    gc.collect()
    assert counts == {8}
    assert sum(each() is not None for each in pixels) <= 2


def test_the_series_chooser_and_contours(qtbot, viewer, tmp_path):
    write_series(tmp_path / "p", lesion(0)[0], SAGITTAL)
    write_series(tmp_path / "p", lesion(1)[0], OBLIQUE, SeriesNumber=2, SeriesDescription="FLAIR")
    mask = write_volume(tmp_path / "m.nrrd", lesion(1)[1], OBLIQUE)
    run(
        "export",
        mask,
        "--image",
        tmp_path / "p",
        "--series",
        2,
        "--format",
        "rtstruct",
        "--structure",
        "GTVnx",
        "--out",
        tmp_path / "rs.dcm",
    )

    def answer():
        dialog = QApplication.activeModalWidget()
        if dialog and not dialog.table.topLevelItem(1).icon(0).isNull():
            dialog.table.setCurrentItem(dialog.table.topLevelItem(1))
            dialog.accept()

    (timer := QTimer(interval=50, timeout=answer)).start()
    (image,) = viewer.open(tmp_path / "p", plugin="napari-cddsa")
    timer.stop()
    (contour,) = viewer.open(tmp_path / "rs.dcm", plugin="napari-cddsa")
    assert (contour.name, np.array_equal(image.data, lesion(1)[0]), dice(contour.data, lesion(1)[1])) == (
        "GTVnx",
        True,
        1,
    )
    contour.save(str(tmp_path / "out.seg.dcm"))
    assert np.array_equal(
        cddsa.read_mask(tmp_path / "out.seg.dcm", cddsa.read_scan(tmp_path / "p", 2), "GTVnx"), lesion(1)[1]
    )


def test_a_checkpoint_is_asked_about_once(qtbot, viewer, panel, tmp_path):
    ours, path = panel("Segment"), authors_file(tmp_path / "npc.pth", in_channels=1, out_channels=2)
    viewer.add_image(lesion()[0])
    open_entry(ours, ours.lane, path, ours.pickers.choose)
    wait(qtbot, lambda: ours.findChild(ImportDialog))
    dialog = ours.findChild(ImportDialog)
    dialog.names.setCurrentText("GTVnx")
    dialog.rule.value = "softmax"
    dialog.accept()
    wait(qtbot, lambda: ours.pickers.entry)
    assert segment(qtbot, ours).name == "GTVnx"
    open_entry(ours, ours.lane, path, (found := []).append)
    wait(qtbot, lambda: found)
    assert found[0].title == "npc: GTVnx"


@pytest.mark.parametrize("name", ["Segment", "Styles", "Review"])
def test_panels_are_narrow_and_explain_themselves(qtbot, panel, name):
    ours = panel(name)
    controls = [each for kind in (QPushButton, QComboBox, QAbstractSpinBox) for each in ours.findChildren(kind)]
    assert len(controls) > 5
    silent = [each for each in controls if not each.toolTip() and not each.parent().toolTip()]
    assert [each.text() if isinstance(each, QAbstractButton) else each for each in silent] == []
    assert max(each.minimumSizeHint().width() for each in ours.widget().children() if each.isWidgetType()) <= 350
