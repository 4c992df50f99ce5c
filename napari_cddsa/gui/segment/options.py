"""The Segment panel's rarer choices."""

from pathlib import Path

from magicgui.widgets import CheckBox, ComboBox, Container, FileEdit
from qtpy.QtCore import Qt
from superqt import QLabeledRangeSlider

from napari_cddsa.gui import widgets
from napari_cddsa.gui.layers import Layer, pixels_of


class Options:
    def __init__(self) -> None:
        self.whole_picture = CheckBox(
            text="The photograph is cropped already", tooltip="Take it whole, and do not look for the disc"
        )
        self.device = ComboBox(
            label="Device",
            choices=("auto", "cpu", "cuda", "mps"),
            tooltip="auto tries CUDA, then Apple's MPS, then the CPU",
        )
        self.adapt = CheckBox(
            text="Adapt to the training site first", tooltip="With a file from `cddsa translate train`"
        )
        self.translator = FileEdit(
            label="Translator",
            filter="*.safetensors",
            tooltip="The file that `cddsa translate train` wrote",
            visible=False,
        )
        self.adapt.changed.connect(lambda on: setattr(self.translator, "visible", on))
        self._form = Container(widgets=[self.device, self.adapt, self.translator])
        self._form.margins = (0, 0, 0, 0)
        self.range = widgets.with_tip(QLabeledRangeSlider(Qt.Orientation.Horizontal), "Search these slices only")
        self.range.setEdgeLabelMode(QLabeledRangeSlider.EdgeLabelMode.NoLabel)
        self._range_row, self._ranged = widgets.form({"Slices": self.range}), ""
        self.widget = widgets.folded(
            "Options", "Slice range, crop, device", self._range_row, self.whole_picture.native, self._form.native
        )

    def fit_to(self, image: Layer | None) -> None:
        """A range chosen for one volume never narrows the next."""
        count = len(pixels_of(image)) if image is not None and image.ndim == 3 else 0
        self._range_row.setVisible(count > 1)
        self.whole_picture.native.setVisible(not count)
        key = f"{image.unique_id} {id(pixels_of(image))}" if image is not None else ""
        if count > 1 and key != self._ranged:
            self.range.setRange(0, count - 1)
            self.range.setValue((0, count - 1))
        self._ranged = key

    def slices(self, image: Layer) -> slice:
        self.fit_to(image)
        first, last = self.range.value()
        return slice(first, last + 1) if image.ndim == 3 and len(pixels_of(image)) > 1 else slice(None)

    @property
    def translator_path(self) -> Path | None:
        return Path(self.translator.value) if self.adapt.value else None
