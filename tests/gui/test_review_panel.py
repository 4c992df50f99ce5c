import errno
import os

import numpy as np
import pytest
from driving import canvas_of, click, click_voxel, wait
from phantoms import OBLIQUE, lesion, write_cases, write_volume

from napari_cddsa.gui.letters import edge_letters
from napari_cddsa.gui.segment import search_box
from napari_cddsa.review.desk import open_case
from napari_cddsa.review.worklist import Worklist


def on_case(qtbot, ours, name):
    wait(
        qtbot, lambda: ours.sitting and ours.sitting.case and ours.sitting.case.name == name and not ours.sitting.moving
    )
    return ours.display.mask


def press(qtbot, ours, key):
    qtbot.keyClick(canvas_of(ours), key)


def stored(folder, number=0):
    worklist = Worklist(folder, read_only=True)
    return open_case(worklist, worklist.cases[number]).saved


@pytest.fixture
def review(qtbot, panel, tmp_path):
    ours = panel("Review")
    write_cases(tmp_path, "abcd", OBLIQUE)
    (tmp_path / "image" / "c.nii.gz").write_bytes(b"not a scan")
    ours.open(tmp_path)
    on_case(qtbot, ours, "a")
    qtbot.wait(100)
    return ours


def test_keys_give_verdicts_pass_over_a_broken_case_and_resume(qtbot, review, tmp_path):
    qtbot.keyClicks(review.comment, "fine")
    for key, following in ("ab", "gd", "hb"):
        press(qtbot, review, key)
        on_case(qtbot, review, following)
    review.open(tmp_path)
    on_case(qtbot, review, "b")
    worklist = review.sitting.worklist
    assert [worklist.status(case) for case in worklist.cases] == ["accepted", "flagged", "broken", "to do"]
    assert worklist.states[worklist.cases[0].key].comment == "fine"
    assert len(review.viewer.layers) == 2


def test_a_click_paints_one_slice_is_saved_and_undo_stays_with_its_patient(qtbot, review, tmp_path):
    mask, index = review.display.mask, review.side_views.plot.index[0]
    click(qtbot, review.tools.modes["Brush"])
    click_voxel(qtbot, review, mask, (index, 6, 8))
    changed = np.argwhere(mask.data != lesion(0)[1])
    assert set(changed[:, 0]) == {index}
    assert np.ptp(changed, axis=0)[1:] * (1.1, 0.8) == pytest.approx((6, 6), abs=1.7)
    wait(qtbot, lambda: np.array_equal(stored(tmp_path), mask.data))
    mask.undo()
    wait(qtbot, lambda: np.array_equal(stored(tmp_path), lesion(0)[1]))
    mask.redo()
    press(qtbot, review, "n")
    on_case(qtbot, review, "b").undo()
    assert np.array_equal(review.display.mask.data, lesion(1)[1])
    assert stored(tmp_path)[index, 6, 8] == 1


def test_each_tool_is_one_undo_step(qtbot, review):
    mask, actions = review.display.mask, review.tools.actions
    index = review.side_views.plot.index[0]
    mask.data[index + 1], mask.data[index, 4:7, 4:7], mask.data[tuple(review.side_views.plot.index)] = 0, 1, 0
    before = mask.data.copy()
    for name in (name for name in actions if "box" not in name):
        actions[name]()
        if "click" in name:
            click_voxel(qtbot, review, mask, (index, 5, 5))
        wait(qtbot, lambda: not review.tools.lane.busy)
        assert not np.array_equal(mask.data, before), name
        mask.undo()
        assert np.array_equal(mask.data, before), name


@pytest.mark.filterwarnings("error:Contours are not displayed")
def test_views_are_linked_and_lettered(qtbot, review):
    views, letters = review.side_views, {}
    for name in ("Coronal", "Sagittal", "3-D", "Axial"):
        click(qtbot, views.buttons[name])
        letters[name] = "".join(edge_letters(review.viewer))
    assert letters == {"Axial": "APRL", "Coronal": "SIRL", "Sagittal": "SIAP", "3-D": "SIRL"}
    assert review.display.mask.contour == 1
    wait(qtbot, lambda: len(views.plot.areas))
    click(qtbot, views.views[1], views.views[1].rect().bottomLeft())
    assert views.plot.index[0] == 0
    press(qtbot, review, ".")
    assert views.plot.index[0] == np.flatnonzero(lesion()[1].any((1, 2)))[0]


def test_a_full_disk_keeps_the_edit_on_screen(qtbot, review, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    wait(qtbot, lambda: not review.sitting.disk.busy)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        review.display.mask.data[0, 0, 0] = 1
        press(qtbot, review, "a")
        wait(qtbot, lambda: "No space left" in review.status.message.text())
        assert on_case(qtbot, review, "a").data[0, 0, 0] == 1
    wait(qtbot, lambda: "works again" in review.status.message.text())
    assert stored(tmp_path)[0, 0, 0] == 1


@pytest.mark.parametrize("how", ["layer", "dock", "window"])
def test_an_edit_survives_closing(qtbot, review, tmp_path, how):
    review.display.mask.data[0, 0, 0] = 1
    if how == "layer":
        review.viewer.layers.remove(review.display.mask)
    elif how == "dock":
        review.viewer.window.remove_dock_widget(review)
    else:
        review.window().hide()
    assert stored(tmp_path)[0, 0, 0] == 1


def test_only_the_lists_own_model_segments(qtbot, panel, tmp_path, head):
    ours = panel("Review")
    session = panel("Segment").session
    session.choose(session.entries[1])
    write_volume(tmp_path / "a.nii.gz", head.pixels[20:30, ::-1, ::-1], spacing=(1, 1, 4))
    ours.open(tmp_path)
    assert not on_case(qtbot, ours, "a").data.any()
    ours.open(tmp_path, model="glioma-mri")
    mask = on_case(qtbot, ours, "a")
    assert (mask.data.any(), mask.name) == (True, "FLAIR abnormality")
    ours.score_attention()
    wait(qtbot, lambda: len(ours.side_views.plot.doubt) == 10)
    mask.data[:] = 0
    search_box.show_box(ours.viewer, ours.display.images[0], np.array([[20, 10], [170, 120]]))
    ours.tools.actions["Re-segment inside the box"]()
    wait(qtbot, mask.data.any)
    assert not mask.data[:, :, 120:].any()
    ours.open(tmp_path, model="glioma-mri", choices={"structure": "GTVnx"})
    wait(qtbot, lambda: "this list reviews GTVnx" in ours.status.message.text())
