"""Real clicks and keys."""

import numpy as np
from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QOpenGLWidget

from napari_cddsa.gui.layers import image_layers

PATIENCE = 30_000


def click(qtbot, widget, position=None):
    qtbot.mouseClick(widget, Qt.MouseButton.LeftButton, pos=position or widget.rect().center())


def canvas_of(panel):
    return panel.window().centralWidget().findChild(QOpenGLWidget)


def click_voxel(qtbot, panel, layer, index):
    camera, canvas = panel.viewer.scene.camera, canvas_of(panel)
    down, right = (np.array(layer.data_to_world(index))[-2:] - camera.center[-2:]) * camera.zoom
    click(qtbot, canvas, canvas.rect().center() + QPoint(round(right), round(down)))


def wait(qtbot, condition):
    qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE)


def image_is_chosen(qtbot, panel):
    wait(qtbot, lambda: panel.pickers.image is image_layers(panel.viewer)[-1])


def segment(qtbot, panel):
    image_is_chosen(qtbot, panel)
    click(qtbot, panel.run)
    wait(qtbot, lambda: not panel.busy)
    return panel.mask


def choose_glioma(qtbot, panel):
    image_is_chosen(qtbot, panel)
    models = panel.pickers.models
    models.setCurrentIndex(models.findText("glioma", Qt.MatchFlag.MatchStartsWith))
    models.activated.emit(models.currentIndex())
