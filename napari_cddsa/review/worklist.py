"""Cases and their journal, in a folder that only one window writes to."""

import hashlib
import re
import threading
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.files.atomic import mark_as_output, writing
from napari_cddsa.files.records import Versioned, read_record, relative, write_record
from napari_cddsa.files.scans import check_exists
from napari_cddsa.review.cases import ReviewCase, find_review_cases
from napari_cddsa.review.journal import Entry, Journal
from napari_cddsa.review.state import OPEN_STATUSES, CaseState

SETTINGS = "worklist.json"
DEFAULT_FOLDER = "cddsa-review"


class Settings(Versioned):
    source: str
    structure: str = ""
    series: str = ""
    model: str = ""
    """A shipped name, or a path relative to the review folder."""
    reviewer: str = ""
    cases: tuple[ReviewCase, ...] = ()


def _folders(source: Path, out: Path | None) -> tuple[Path, Path]:
    check_exists(source)
    source = source.resolve()
    if out is None and (source / SETTINGS).is_file():
        return (source / read_record(Settings, source / SETTINGS, "worklist").source).resolve(), source
    beside = source / DEFAULT_FOLDER if source.is_dir() else source.with_name(f"{source.stem}-{DEFAULT_FOLDER}")
    return source, (out or beside).resolve()


class Worklist:
    """With `read_only`, nothing is locked or written, so a report can be made while a window is open."""

    def __init__(self, source: Path, out: Path | None = None, read_only: bool = False) -> None:
        self.source, self.folder = _folders(source, out)
        self.root = self.source if self.source.is_dir() else self.source.parent
        self.read_only = read_only
        self.journal = Journal(self.folder / "journal.jsonl")
        self.states: dict[str, CaseState] = defaultdict(CaseState)
        self.last_visited = ""
        self._lock = FileLock(self.folder / ".lock", thread_local=False)
        self._recording = threading.Lock()
        self.saving = threading.Lock()
        """Held while a draft and its entry disagree."""
        found = find_review_cases(self.source)
        if not read_only:
            self._acquire()
        try:
            self.settings = self._merged_settings(found)
            for entry in self.journal.read():
                self._take(entry)
            self.change_settings()
        except BaseException:
            self.close()
            raise

    def _acquire(self) -> None:
        if self.folder == self.source or self.folder in self.source.parents:
            raise CddsaError(f"{self.folder}: it holds the scans. Give the review a folder of its own with --out.")
        mark_as_output(self.folder)
        with writing(self.folder):
            try:
                self._lock.acquire(timeout=0)
            except Timeout as error:
                raise CddsaError(
                    f"{self.folder}: another window has this review open. Close that one first."
                ) from error

    def _merged_settings(self, found: list[ReviewCase]) -> Settings:
        """Known cases keep their numbers, also if their files are gone. New ones go to the end."""
        source, path = relative(self.source, self.folder), self.folder / SETTINGS
        stored = read_record(Settings, path, "worklist") if path.exists() else Settings(source=source)
        if stored.source != source and (self.folder / stored.source).exists():
            raise CddsaError(f"{self.folder}: it holds the review of {stored.source}. Choose another --out folder.")
        keys = {case.key for case in found}
        # Those with no work go, in case a table's row was mistyped and is now corrected.
        worked = (
            {entry.case for entry in self.journal.read() if entry.event in ("edit", "verdict", "comment")}
            if any(case.key not in keys for case in stored.cases)
            else set()
        )
        cases = {case.key: case for case in (*stored.cases, *found) if case.key in keys or case.key in worked}
        return stored.model_copy(update={"source": source, "cases": tuple(cases.values())})

    @property
    def cases(self) -> tuple[ReviewCase, ...]:
        return self.settings.cases

    def close(self) -> None:
        self.read_only = True
        self._lock.release()

    def change_settings(self, **changes: str) -> None:
        structure = changes.get("structure", "").casefold()
        for state in list(self.states.values()) if structure else ():
            if state.has_work and state.original and state.original.text.casefold() not in ("", structure):
                raise CddsaError(
                    f"This review holds work on '{state.original.text}'. For another structure, use another --out."
                )
        settings = self.settings.model_copy(update=changes)
        if not self.read_only:
            write_record(settings, self.folder / SETTINGS)
        self.settings = settings

    def _take(self, entry: Entry) -> None:
        self.states[entry.case].take(entry)
        if entry.event == "visit" and not entry.seconds:
            self.last_visited = entry.case

    def record(self, entry: Entry) -> None:
        with self._recording:
            if not self.read_only:
                self.journal.append(entry.model_copy(update={"who": self.settings.reviewer}))
            self._take(entry.model_copy(update={"who": self.settings.reviewer}))

    def status(self, case: ReviewCase) -> str:
        return "broken" if case.fault else self.states[case.key].status

    def case_folder(self, case: ReviewCase) -> Path:
        hint = re.sub(r"[^\w-]+", "_", case.key)[-40:]
        return self.folder / "cases" / f"{hint}-{hashlib.sha256(case.key.encode(errors='replace')).hexdigest()[:10]}"

    def resume_at(self) -> ReviewCase:
        """The case that was on screen last or, before the first sitting, the first open one."""
        last = (case for case in self.cases if case.key == self.last_visited)
        return next(last, None) or next(
            (case for case in self.cases if self.status(case) in OPEN_STATUSES), self.cases[0]
        )

    def completed(self, case: ReviewCase) -> ReviewCase:
        """With the worklist's choices where the case has none of its own."""
        return replace(
            case, structure=case.structure or self.settings.structure, series=case.series or self.settings.series
        )
