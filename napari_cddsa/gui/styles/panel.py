"""The Styles panel."""

from qtpy.QtWidgets import QDockWidget, QTabWidget

from napari_cddsa.core.scan import Progress
from napari_cddsa.gui import layers, widgets
from napari_cddsa.gui.layers import Viewer
from napari_cddsa.gui.pickers import Pickers
from napari_cddsa.gui.session import Work, session_of
from napari_cddsa.gui.styles.bank import Bank
from napari_cddsa.gui.styles.gallery import Gallery
from napari_cddsa.gui.styles.inspector import Inspector
from napari_cddsa.gui.styles.mixer import Mixer
from napari_cddsa.gui.styles.preview import Preview
from napari_cddsa.gui.styles.sliders import Blend, Dimensions, Weights
from napari_cddsa.gui.styles.style_map import StyleMap
from napari_cddsa.gui.styles.takeaway import Takeaway
from napari_cddsa.gui.tasks import Lane

FLIP_KEY = "W"


class StylesPanel(widgets.Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        viewer, self.session = self.viewer, session_of(self.viewer)
        self._dock: QDockWidget | None = None
        self._in_front = False
        self.lane, self.mixer = Lane(self), Mixer(self)
        self.pickers, self.status = Pickers(self, self.lane), widgets.Status(self.lane)
        self.preview = Preview(self, viewer, self.mixer)
        self.weights, self.bank = Weights(self.mixer), Bank(viewer, self.mixer, self.lane, self.status)
        self.map, self.blend, self.dimensions = StyleMap(self.mixer), Blend(self.mixer), Dimensions(self.mixer)
        self.gallery, self.inspector = Gallery(viewer, self.mixer), Inspector(self, self.mixer)
        self.takeaway = Takeaway(viewer, self.mixer, self.gallery, self.lane, self.status)
        self.tabs = widgets.with_tip(QTabWidget(), "Ways to choose and to inspect a style")
        for title, tip, page in (
            ("Mix", "Mix codes from the bank by Eq. 8", widgets.column(self.weights, self.bank)),
            ("Map", "The bank in two dimensions, and a blend", widgets.column(self.map, self.blend)),
            ("Gallery", "Random styles", self.gallery),
            ("Z", "A slider for each dimension", widgets.column(self.dimensions, None)),
            ("Inspect", "Reconstruction, drift, and what each channel does", self.inspector),
            ("Save", "Figures and restyled copies", self.takeaway),
        ):
            self.tabs.setTabToolTip(self.tabs.addTab(page, title), tip)
        self.tabs.setStyleSheet(
            "QTabBar::tab { min-width: 0; padding: 4px 8px; } QTabWidget::pane { padding-top: 4px; }"
        )
        self.begin = widgets.button(
            "Restyle this image", "Split the chosen image into anatomy and style", self.encode, main=True
        )
        self.beside = widgets.button(
            "Side by side", "The image beside its preview", self._toggle_beside, checkable=True
        )
        self._actions = [
            widgets.button("Random", "Adopt the next seed's first style", self.gallery.draw),
            widgets.button("Reset", "Back to the image's own style, with no channel muted", self.mixer.reset),
            widgets.button(f"Flip ({FLIP_KEY})", "Between the image and its preview", self.flip),
            self.beside,
        ]
        self.fill(self.pickers, self.begin, self.status, widgets.row(*self._actions), self.tabs)
        for lane in (self.preview.lane, self.inspector.lane):
            lane.failed.connect(self.status.complain)
        self.pickers.changed.connect(self._refresh)
        self.session.work_changed.connect(self._follow_session)
        self.session.grid_changed.connect(self._refresh)
        self.bind(FLIP_KEY, self.flip)
        self.closed.connect(self._stop)
        self._refresh()

    def _stop(self) -> None:
        self.session.work_changed.disconnect(self._follow_session)
        self.mixer.start(None)
        self._hide_preview()

    def showEvent(self, event: object) -> None:
        if self._dock is None and isinstance(self.parent(), QDockWidget):
            self._dock = self.parent()
            self._dock.visibilityChanged.connect(self._set_in_front)
        self._set_in_front(True)

    def _set_in_front(self, in_front: bool) -> None:
        """Behind another tab, the preview goes too: no one should correct a mask on a synthetic picture."""
        if in_front != self._in_front:
            self._in_front = in_front
            if in_front and self.mixer.work is not self.session.work:
                self._follow_session()
            elif in_front:
                self.preview.repaint()
            else:
                self._hide_preview()

    def _hide_preview(self) -> None:
        if self.session.grid == "beside":
            self.session.show_grid("", [])
        for layer in layers.with_role(self.viewer, "preview"):
            layers.set_visible(layer, False)

    def _refresh(self) -> None:
        work, entry = self.mixer.work, self.pickers.entry
        self.begin.setVisible(
            not (work and entry and work.image is self.pickers.image and work.model.card == entry.card)
        )
        self.begin.setText(self.pickers.obstacle or "Restyle this image")
        widgets.disable(self.begin, self.pickers.obstacle)
        for widget in (*self._actions, self.tabs):
            widgets.disable(widget, "" if work else "Press 'Restyle this image' first")
        self.beside.setChecked(self.session.grid == "beside")

    def _follow_session(self) -> None:
        """A hidden panel leaves a new result alone, so that no synthetic picture covers it unasked."""
        work = self.session.work
        self.mixer.start(None)
        self._refresh()
        self._hide_preview()
        if work and self._in_front:
            self.lane.submit(lambda _: work.result.style, lambda _: self._start(work))

    def _start(self, work: Work) -> None:
        if work is self.session.work:
            self.mixer.start(work)
            self.status.say("Only the crop around the disc is restyled." if work.result.box else "")
            self._refresh()

    def encode(self) -> None:
        image, entry, device, known = self.pickers.image, self.pickers.entry, self.session.device, self.session.work
        if image is None or entry is None:
            return
        if known and known.image is image and known.model.card == entry.card:
            self.lane.submit(lambda _: known.result.style, lambda _: self._start(known))
            return
        get_scan, pixels = layers.scan_getter(image, entry.card.kind == "photograph"), layers.pixels_of(image)

        def split(_: Progress) -> Work:
            shown, model = get_scan(), entry.model(device)
            return Work(image, pixels, shown, model, model.encode(shown.scan))

        def done(work: Work) -> None:
            if work.is_current(self.viewer):
                self.session.show_grid("", [])
                layers.bring_forward(self.viewer, image)
                self.session.set_work(work)

        self.lane.submit(split, done)

    def flip(self) -> None:
        if (layer := self.preview.layer) is not None:
            layer.visible = not layer.visible

    def _toggle_beside(self) -> None:
        work, layer = self.mixer.work, self.preview.layer
        cells = [work.image, layer] if work and layer is not None and self.beside.isChecked() else []
        self.session.show_grid("beside" if cells else "", cells)
