"""The style bank: browsing it, adding to it, saving and loading it."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from qtpy.QtWidgets import QVBoxLayout, QWidget

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Progress, Scan
from napari_cddsa.files.inputs import find_inputs
from napari_cddsa.files.style_file import NamedStyle, read_styles, write_styles
from napari_cddsa.gui import layers, widgets
from napari_cddsa.gui.layers import Viewer
from napari_cddsa.gui.styles.mixer import FAVOURITES, Mixer
from napari_cddsa.gui.styles.thumbnails import Thumbnails
from napari_cddsa.gui.tasks import Lane

KINDS = "Styles (*.styles.json);;All files (*)"
MOST_THUMBNAILS = 600
Source = tuple[str, Callable[[], Scan]]


class Bank(QWidget):
    def __init__(self, viewer: Viewer, mixer: Mixer, lane: Lane, status: widgets.Status) -> None:
        super().__init__()
        self._viewer, self._mixer, self._lane, self._status = viewer, mixer, lane, status
        self._listed: list[NamedStyle] = []
        self.domains = widgets.combo("The part of the bank to show", action=self._list)
        self.thumbnails = Thumbnails(48, "Click a style to mix it in")
        self._empty = widgets.label("This model has no bank yet. Add open images or a folder.")
        self._empty.hide()
        sources = {
            "The other open images": self.add_open_images,
            "A folder…": self._ask_folder,
            "This style, as a favourite": self.add_favourite,
        }
        files = {
            "Load…": self._ask_load,
            "Save the bank…": lambda: self._ask_save(None),
            "Save the favourites…": lambda: self._ask_save(FAVOURITES),
        }
        top = widgets.row(
            self.domains,
            widgets.menu_button("Add", "Add styles to the bank", sources),
            widgets.menu_button("File", "Save or load styles", files),
        )
        top.layout().setStretch(0, 1)
        QVBoxLayout(self).addWidget(widgets.column(top, self._empty, self.thumbnails))
        self.layout().setContentsMargins(0, 0, 0, 0)
        self.thumbnails.picked.connect(lambda number: mixer.include(self._listed[number]))
        mixer.bank_changed.connect(self._fill)

    def _fill(self) -> None:
        before = [self.domains.itemText(n) for n in range(self.domains.count())]
        names, current = list(dict.fromkeys(style.domain for style in self._mixer.bank)), self.domains.currentText()
        self.domains.clear()
        self.domains.addItems(names)
        self.domains.setCurrentText(names[-1] if before and names[:-1] == before else current)
        widgets.disable(self.domains, "" if names else "The bank is empty")
        self._empty.setVisible(bool(self._mixer.work) and not names)
        self._list()

    def _list(self) -> None:
        work = self._mixer.work
        self._listed = [style for style in self._mixer.bank if style.domain == self.domains.currentText()][
            :MOST_THUMBNAILS
        ]
        styles = [(style.name, np.array(style.code)) for style in self._listed]
        self.thumbnails.show_styles(work, work.slice_on_screen(self._viewer) if work else 0, styles)

    def _encode(self, domain: str, sources: Callable[[], Sequence[Source]]) -> None:
        if not (work := self._mixer.work):
            return

        def encode(progress: Progress) -> tuple[list[NamedStyle], list[str]]:
            styles, faults, found = [], [], sources()
            for number, (name, read) in enumerate(found):
                progress(number / len(found))
                try:
                    styles.append(
                        NamedStyle(name=name, domain=domain, code=tuple(work.model.encode(read()).style.tolist()))
                    )
                except CddsaError as error:
                    faults.append(str(error))
            return styles, faults

        def done(answer: tuple[list[NamedStyle], list[str]]) -> None:
            styles, faults = answer
            self._mixer.add_to_bank(styles, work.model.checksum)
            self._status.say(
                f"Added {len(styles)} styles." + (f" Left out {len(faults)}, such as {faults[0]}" if faults else "")
            )

        self._lane.submit(encode, done)

    def add_open_images(self) -> None:
        work = self._mixer.work
        others = [each for each in layers.image_layers(self._viewer) if work and each is not work.image]
        photograph = bool(work and work.model.card.kind == "photograph")
        getters = [(each.name, layers.scan_getter(each, photograph)) for each in others]
        self._encode("open images", lambda: [(name, lambda get=get: get().scan) for name, get in getters])

    def add_folder(self, folder: Path) -> None:
        self._encode(folder.name, lambda: [(item.stem, item.read) for item in find_inputs([folder])])

    def add_favourite(self) -> None:
        if work := self._mixer.work:
            name = f"favourite {1 + sum(style.domain == FAVOURITES for style in self._mixer.bank)}"
            style = NamedStyle(name=name, domain=FAVOURITES, code=tuple(self._mixer.code.tolist()))
            self._mixer.add_to_bank([style], work.model.checksum)

    def load(self, path: Path) -> None:
        if work := self._mixer.work:
            checksum, card = work.model.checksum, work.model.card
            self._lane.submit(
                lambda _: read_styles(path, checksum, card), lambda styles: self._mixer.add_to_bank(styles, checksum)
            )

    def save(self, path: Path, domain: str | None = None) -> None:
        styles = [style for style in self._mixer.bank if domain in (None, style.domain)]
        if not styles or not (work := self._mixer.work):
            self._status.complain("There are no such styles yet. Add some first.")
            return
        try:
            write_styles(styles, path, work.model.card.name, work.model.checksum)
            self._status.say(f"Saved {len(styles)} styles as {path.name}.")
        except CddsaError as error:
            self._status.complain(str(error))

    def _ask_folder(self) -> None:
        if folder := widgets.ask_folder(self, "Add a folder's styles"):
            self.add_folder(folder)

    def _ask_load(self) -> None:
        if path := widgets.ask_file(self, "Load styles", KINDS):
            self.load(path)

    def _ask_save(self, domain: str | None) -> None:
        if path := widgets.ask_save(self, "Save styles", f"{domain or 'bank'}.styles.json", KINDS):
            self.save(path, domain)
