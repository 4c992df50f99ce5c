"""R, L, A, P, S and I at the canvas's edges."""

import numpy as np
from napari.components.overlays import TextOverlay

from napari_cddsa.core.scan import Array
from napari_cddsa.gui.layers import Viewer, image_layers, known_scan, placement

ENDS = ("IS", "AP", "RL")
"""The low and the high end of each axis in axial order."""
POSITIONS = ("top_center", "bottom_center", "middle_left", "middle_right")


def _screen_directions(viewer: Viewer) -> Array:
    """Down and right on the screen, along the world's axes."""
    camera, directions = viewer.scene.camera, np.zeros((2, viewer.dims.ndim))
    if viewer.dims.ndisplay == 2:
        signs = [1 if str(way) in ("down", "right") else -1 for way in camera.orientation2d]
        directions[:, viewer.dims.displayed] = np.diag(signs)
    else:
        right = np.cross(camera.view_direction, camera.up_direction) * (1 if str(camera.handedness) == "right" else -1)
        directions[:, viewer.dims.displayed] = np.negative(camera.up_direction), right
    return directions


def edge_letters(viewer: Viewer) -> list[str]:
    """Top, bottom, left and right, for the uppermost image. An image with no geometry gets none."""
    images = image_layers(viewer)
    # The 3-D view shows the mask alone.
    visible = [layer for layer in images if layer.visible] or images * (viewer.dims.ndisplay == 3)
    image = visible[-1] if visible else None
    shown = None if image is None else known_scan(image)
    if image is None or not shown or shown.scan.affine is None or image.ndim != 3 or viewer.dims.ndim != 3:
        return [""] * 4
    where, turn, letters = placement(image), shown.from_axial, []
    to_index = np.linalg.inv(where["affine"][:3, :3] * np.sign(where["scale"]))
    for direction in _screen_directions(viewer) @ to_index.T:
        axis = int(np.abs(direction).argmax())
        ends = ENDS[turn.axes[axis]]
        letters += list(ends if (direction[axis] > 0) != (axis in turn.flipped) else ends[::-1])
    return letters


def show_letters(viewer: Viewer) -> None:
    for position, letter in zip(POSITIONS, edge_letters(viewer), strict=True):
        name = f"cddsa_{position}"
        if letter and name not in viewer.canvas.overlays:
            viewer.canvas.overlays[name] = TextOverlay(
                position=position, font_size=13, color="#ffd54a", box_color="black"
            )
        if name in viewer.canvas.overlays:
            overlay = viewer.canvas.overlays[name]
            overlay.text, overlay.visible = letter, bool(letter) and not viewer.canvas.grid.enabled
