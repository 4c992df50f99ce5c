"""Where a case stands, worked out from its journal entries."""

from dataclasses import dataclass, field

from napari_cddsa.review.journal import Entry

OPEN_STATUSES = ("to do", "edited", "reopened", "scan changed")
STATUSES = (*OPEN_STATUSES, "accepted", "flagged", "rejected", "broken")


@dataclass
class CaseState:
    original: Entry | None = None
    edit: Entry | None = None
    verdict: Entry | None = None
    attention: Entry | None = None
    comment: str = ""
    fault: str = ""
    seconds: float = 0
    scan_changed: bool = False
    _earlier: dict[str, tuple[Entry | None, ...]] = field(default_factory=dict)
    """The work on other versions of the scan, by their hashes."""

    def take(self, entry: Entry) -> None:
        self.seconds += entry.seconds
        match entry.event:
            case "original":
                self.original = entry
            case "edit":
                self.edit = entry
            case "verdict":
                self.verdict, self.comment, self.scan_changed = entry, entry.text, False
            case "comment":
                self.comment = entry.text
            case "attention":
                self.attention = entry
            case "fault":
                self.fault = entry.text
            case "scan changed":
                # No work on another scan applies to this one. It comes back if that scan does.
                if self.original:
                    self._earlier[self.original.scan_hash] = self.original, self.edit, self.verdict, self.attention
                self.scan_changed = entry.scan_hash not in self._earlier
                self.original, self.edit, self.verdict, self.attention = self._earlier.get(entry.scan_hash, (None,) * 4)

    def is_about(self, scan_hash: str) -> bool:
        return self.original.scan_hash == scan_hash if self.original else scan_hash not in self._earlier

    @property
    def has_work(self) -> bool:
        return bool(self.edit or self.verdict)

    @property
    def mask_hash(self) -> str:
        latest = self.edit or self.original
        return latest.mask_hash if latest else ""

    @property
    def status(self) -> str:
        if self.fault:
            return "broken"
        if self.verdict and self.verdict.verdict:
            outdated = self.verdict.verdict == "accepted" and self.verdict.mask_hash != self.mask_hash
            return "reopened" if outdated else self.verdict.verdict
        if self.scan_changed:
            return "scan changed"
        return "edited" if self.original and self.mask_hash != self.original.mask_hash else "to do"
