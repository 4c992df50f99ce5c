"""The Segment panel."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from napari_cddsa.core.card import card_facts, structures_of
from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Progress
from napari_cddsa.files.export import ending
from napari_cddsa.files.samples import head_path, retina_path
from napari_cddsa.gui import layers, widgets
from napari_cddsa.gui.layers import Layer, Viewer
from napari_cddsa.gui.opening import open_into
from napari_cddsa.gui.overlays import show_overlay
from napari_cddsa.gui.pickers import Pickers
from napari_cddsa.gui.segment import results, search_box
from napari_cddsa.gui.segment.job import Segmented, SegmentJob
from napari_cddsa.gui.segment.options import Options
from napari_cddsa.gui.session import session_of
from napari_cddsa.gui.shown import UnlikeSourceError
from napari_cddsa.gui.tasks import Lane, Steps, delayed
from napari_cddsa.gui.writer import save_mask
from napari_cddsa.imaging.measurements import measure

SAVE_FORMATS = {"NIfTI or PNG…": "nifti", "NRRD…": "nrrd", "RTSTRUCT…": "rtstruct", "DICOM SEG…": "seg"}


class SegmentPanel(widgets.Panel):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.session = session_of(self.viewer)
        self.lane, self.steps, self._aside = Lane(self), Steps(self), Lane(self, "coalesce")
        self.mask: Layer | None = None
        self._found_box: Array | None = None
        self.pickers, self.options = Pickers(self, self.lane), Options()
        self.status, self.figures = widgets.Status(self.lane), widgets.Figures()
        self._terms, self._card = widgets.label(small=True), widgets.label(small=True)
        self.run = widgets.button("Segment", "Outline the chosen image", self.segment, main=True)
        self.box = widgets.button(
            "Move box", "Drag the box onto the place to look at. Delete it to look everywhere", self._move_box
        )
        self.grid = widgets.button(
            "Channel grid", "The anatomy channels side by side", self._toggle_grid, checkable=True
        )
        saves = {title: lambda name=name: self._save(name) for title, name in SAVE_FORMATS.items()}
        self.save = widgets.menu_button("Save mask", "With the source's geometry", saves)
        samples = {
            "Fundus photograph": lambda: self.open([retina_path()]),
            "Head MRI, synthetic lesion": lambda: self.open([head_path()]),
        }
        self.fill(
            widgets.row(
                widgets.button("Open file…", "A photograph, a volume, a DICOM slice or a mask", self._open_file),
                widgets.button("DICOM folder…", "A folder with one or more series", self._open_folder),
                widgets.menu_button("Sample", "Try it on a sample", samples),
            ),
            self.pickers,
            self.run,
            self.status,
            self.figures,
            widgets.row(self.box, self.grid, self.save),
            self.options.widget,
            widgets.folded("About this model", "Its data, scores and known failures", self._card),
            None,
            self._terms,
        )
        self._measure_soon = delayed(self, 250, self._measure)
        self._box_moved = delayed(self, 250, self._follow_box)
        self.pickers.changed.connect(self._refresh)
        self.session.work_changed.connect(self._refresh)
        self.session.grid_changed.connect(self._refresh)
        self.options.device.changed.connect(lambda name: setattr(self.session, "device", name))
        self.listen(self.viewer.layers.events.removed, delayed(self, 0, self._refresh))
        self.listen(self.viewer.layers.events, self._layer_event)
        self.closed.connect(self.lane.cancel)
        self._refresh()

    @property
    def busy(self) -> bool:
        return self.lane.busy or self.steps.busy

    def _refresh(self) -> None:
        image, entry, work = self.pickers.image, self.pickers.entry, self.session.work
        if self.mask is not None and self.mask not in self.viewer.layers:
            self.mask = None
        own_mask = self.mask is not None and image is not None and layers.belongs_to(self.mask, image)
        channels = work and layers.owned_by(self.viewer, work.image, "anatomy")
        widgets.disable(self.run, self.pickers.obstacle)
        widgets.disable(self.box, "Open an image first" if image is None else "")
        widgets.disable(self.grid, "" if channels and own_mask else "Segment this image first")
        widgets.disable(self.save, "" if own_mask else "Segment this image first")
        self.figures.setVisible(own_mask)
        self.run.setText(self.pickers.obstacle or "Segment")
        self.grid.setChecked(self.session.grid == "anatomy")
        self.options.fit_to(image)
        facts = card_facts(entry.card) if entry else {}
        self._card.setText("\n\n".join(f"{title}: {text}" for title, text in facts.items()))
        self._terms.setText(f"Research software, not a medical device. {facts.get('Terms', '')}")
        if entry and not self._aside.busy:
            device = self.session.device
            self._aside.submit(lambda _: entry.warm(device))

    def open(self, paths: Sequence[Path]) -> None:
        self.status.say("")
        try:
            self.session.show_grid("", [])
            open_into(self.viewer, paths)
        except CddsaError as error:
            self.status.complain(str(error))
        self.pickers.refill()
        if self.pickers.image is not None:
            layers.bring_forward(self.viewer, self.pickers.image)
            layers.zoom_to(self.viewer, *self.pickers.image.extent.world)

    def _open_file(self) -> None:
        if path := widgets.ask_file(self, "Open a scan or a mask"):
            self.open([path])

    def _open_folder(self) -> None:
        if path := widgets.ask_folder(self, "Open a DICOM folder"):
            self.open([path])

    def _users_box(self, image: Layer) -> Array | None:
        box = search_box.edges(self.viewer, image)
        return None if box is not None and self._found_box is not None and np.allclose(box, self._found_box) else box

    def segment(self) -> None:
        image, entry, options = self.pickers.image, self.pickers.entry, self.options
        if image is None or entry is None:
            return
        get_scan = layers.scan_getter(image, entry.card.kind == "photograph")
        choices = (options.whole_picture.value, self._users_box(image), options.slices(image), options.translator_path)
        job = SegmentJob(image, layers.pixels_of(image), image.ndim, get_scan, entry, self.session.device, *choices)

        def work(progress: Progress) -> Segmented | None:
            try:
                return job(progress)
            except UnlikeSourceError:
                return None

        def done(answer: Segmented | None) -> None:
            if answer:
                self.steps.start(self._while_current(answer, keep_box=job.box is not None))
            elif image in self.viewer.layers:
                self.open([Path(image.source.path)])
                if self.pickers.image is not image:
                    self.segment()

        self.status.say("Segmenting…")
        self.lane.submit(work, done)

    def _while_current(self, answer: Segmented, keep_box: bool) -> Iterator[None]:
        steps = self._show(answer, keep_box)
        while answer.work.is_current(self.viewer):
            if next(steps, StopIteration) is StopIteration:
                return
            yield
        self.status.say("That image was closed or changed, so its result was dropped.")

    def _show(self, answer: Segmented, keep_box: bool) -> Iterator[None]:
        viewer, work = self.viewer, answer.work
        self.session.show_grid("", [])
        layers.bring_forward(viewer, work.image)
        self.mask = mask = yield from results.show_mask(viewer, work, answer.labels, answer.editable)
        self.session.set_work(work)
        self._measure()
        found = "" if answer.labels.any() else "Nothing was found. "
        reminder = "Only inside the box. " if keep_box and work.result.box is None else ""
        self.status.say(f"{found}{reminder}Ran on {work.model.device.upper()}. {work.model.runner.notice}")
        yield
        box = search_box.box_layer(viewer, work.image)
        if work.result.box:
            corners = search_box.box_edges(work.result.box, work.shown)
            self._found_box, box = None if keep_box else corners, search_box.show_box(viewer, work.image, corners)
            viewer.layers.selection = {mask} & set(viewer.layers)
            yield
        for old in layers.with_role(viewer, "translated"):
            layers.set_visible(old, False)
        if answer.translated:
            view, options = (
                work.result.view,
                {"name": "translated (synthetic)", "contrast_limits": (0, 255), "visible": True},
            )
            show_overlay(viewer, work, "translated", view.picture, np.uint8, options)
        yield from results.show_anatomy(viewer, work)
        ordered = [*layers.with_role(viewer, "anatomy"), *layers.with_role(viewer, "translated", "preview"), box, mask]
        for layer in ordered:
            if layer is not None and layer in viewer.layers and layers.belongs_to(layer, work.image):
                layers.raise_to_top(viewer, [layer])
                yield
        viewer.layers.selection.clear()  # so that the list scrolls to the mask
        viewer.layers.selection = {mask} & set(viewer.layers)
        self._refresh()

    def _layer_event(self, event: object) -> None:
        source, kind = getattr(event, "sources", [None])[0], getattr(event, "type", "")
        if source is self.mask and kind in ("paint", "set_data"):
            self._measure_soon()
        elif kind == "data" and not self.steps.busy and source is search_box.box_layer(self.viewer, self.pickers.image):
            self._box_moved()

    def _measure(self) -> None:
        tag = self.mask is not None and layers.tag_of(self.mask)
        if tag and tag.shown and self.mask is not None:
            shown, data, structures = tag.shown, self.mask.data, structures_of(tag.names)
            self._aside.submit(lambda _: measure(shown.to_scan(data), shown.scan, structures), self.figures.show_values)

    def _follow_box(self) -> None:
        image = self.pickers.image
        if image is not None and image.ndim == 2 and self._users_box(image) is not None:
            self.segment()

    def _move_box(self) -> None:
        if (image := self.pickers.image) is None:
            return
        self.session.show_grid("", [])
        box = search_box.box_layer(self.viewer, image)
        if box is None or not box.data:
            self._found_box = search_box.middle_edges(image) if image.ndim == 2 else None
            box = search_box.show_box(self.viewer, image, search_box.middle_edges(image))
        self.viewer.layers.selection = {box}
        box.visible, box.mode, box.selected_data = True, "select", {len(box.data) - 1}
        self.status.say(
            "Drag the box onto the disc." if image.ndim == 2 else "Drag the box around the lesion, then press Segment."
        )

    def _toggle_grid(self) -> None:
        work, wanted = self.session.work, self.grid.isChecked()
        cells = [work.image, *layers.with_role(self.viewer, "anatomy")] if work and wanted else []
        self.session.show_grid("anatomy" if cells else "", cells)

    def _save(self, format_name: str) -> None:
        tag = self.mask is not None and layers.tag_of(self.mask)
        if not (tag and tag.shown and self.mask is not None):
            return
        scan = tag.shown.scan
        folder = scan.source.parent if scan.source and scan.source not in (retina_path(), head_path()) else Path.cwd()
        if path := widgets.ask_save(self, "Save the mask", folder / f"{scan.name}{ending(scan, format_name)}"):
            try:
                save_mask(path, self.mask.data, self.mask.as_layer_data_tuple()[1], format_name)
                self.status.say(f"Saved {path.name}.")
            except CddsaError as error:
                self.status.complain(str(error))
