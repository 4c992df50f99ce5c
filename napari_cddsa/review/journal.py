"""The append-only journal: one JSON object a line."""

import json
import os
import threading
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import Field

from napari_cddsa.files import formats
from napari_cddsa.files.atomic import writing
from napari_cddsa.files.records import Versioned, parse_record

Verdict = Literal["accepted", "flagged", "rejected"]


class Entry(Versioned):
    event: Literal["original", "edit", "verdict", "comment", "visit", "attention", "fault", "scan changed"]
    case: str
    when: str = Field(default_factory=lambda: datetime.now().astimezone().isoformat(timespec="seconds"))
    who: str = ""
    verdict: Verdict | None = None
    text: str = ""
    seconds: float = 0
    file: str = ""
    scan_stamp: str = ""
    scan_hash: str = ""
    mask_hash: str = ""
    model: str = ""
    model_hash: str = ""
    names: dict[int, str] = {}
    """What each mask value stands for, where the mask's source says so."""
    automatic: bool = False
    """The mask is a model's, untouched."""
    figures: dict[str, float] = {}
    slices: tuple[float, ...] = ()


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = threading.Lock()

    def read(self) -> list[Entry]:
        if not self.path.exists():
            return []
        with formats.reading(self.path, "journal"):
            lines = self.path.read_bytes().splitlines()
        return [parse_record(Entry, line, self.path, "journal") for line in lines if _is_whole(line)]

    def append(self, entry: Entry) -> None:
        """When this returns, the entry is on the disk."""
        values = {
            "format_version": entry.format_version,
            **entry.model_dump(mode="json", exclude_defaults=True),
            "when": entry.when,
        }
        with self._lock, writing(self.path), self.path.open("ab+") as file:
            file.seek(max(file.tell() - 1, 0))
            after_torn_line = file.read(1) not in (b"", b"\n")
            file.write(b"\n" * after_torn_line + json.dumps(values).encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())


def _is_whole(line: bytes) -> bool:
    """A kill or a full disk can tear a line. Its entry was never acknowledged, so it is passed over."""
    try:
        json.loads(line)
    except ValueError:
        return False
    return True
