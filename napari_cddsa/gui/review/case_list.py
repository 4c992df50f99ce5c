"""The list of cases, with its filter and order."""

from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import QAbstractTableModel, QModelIndex, Qt, Signal
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QProgressBar, QTableView, QVBoxLayout, QWidget

from napari_cddsa.gui import widgets
from napari_cddsa.review.cases import ReviewCase
from napari_cddsa.review.state import OPEN_STATUSES, STATUSES
from napari_cddsa.review.worklist import Worklist

FILTERS = {"All cases": STATUSES, "Still open": OPEN_STATUSES, **{name.capitalize(): (name,) for name in STATUSES[-4:]}}
COLOURS = {"accepted": "#2ea043", "flagged": "#c98a00", "rejected": "#e5534b", "broken": "#e5534b"}
Role = Qt.ItemDataRole


class _Rows(QAbstractTableModel):
    def __init__(self) -> None:
        super().__init__()
        self.worklist: Worklist | None = None
        self.cases: list[ReviewCase] = []

    def rowCount(self, parent: object = None) -> int:
        return len(self.cases)

    def columnCount(self, parent: object = None) -> int:
        return 3

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        assert self.worklist
        case = self.cases[index.row()]
        state, status = self.worklist.states[case.key], self.worklist.status(case)
        if role == Role.DisplayRole:
            return (case.name, f"{state.attention.figures['score']:.2f}" if state.attention else "", status)[
                index.column()
            ]
        if role == Role.ToolTipRole:
            return widgets.plain_tip(case.fault or state.fault or state.comment or case.image)
        return (
            QColor(COLOURS[status])
            if role == Role.ForegroundRole and index.column() == 2 and status in COLOURS
            else None
        )


class CaseList(QWidget):
    chosen = Signal(object)
    attention_wanted = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._rows, self._current = _Rows(), None
        self.filter = widgets.combo("Which cases to list and step through", FILTERS, self.refresh)
        self.order = widgets.combo(
            "The list's model scores how likely each mask is to be wrong", ("List order", "By attention"), self._reorder
        )
        self.progress = widgets.with_tip(QProgressBar(format="%v of %m done"), "Cases with a verdict")
        self.table = widgets.with_tip(
            QTableView(showGrid=False, minimumHeight=84, wordWrap=False), "Click a case to open it"
        )
        self.table.setModel(self._rows)
        self.table.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.table.setSizePolicy(
            self.table.sizePolicy().horizontalPolicy(), type(self.table.sizePolicy()).Policy.Ignored
        )
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(20)
        header = self.table.horizontalHeader()
        header.hide()
        header.setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        header.resizeSection(1, 40)
        header.resizeSection(2, 94)
        self.table.clicked.connect(lambda index: self.chosen.emit(self._rows.cases[index.row()]))
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for part in (widgets.row(self.filter, self.order, self.progress), self.table):
            layout.addWidget(part, part is self.table)

    def show_worklist(self, worklist: Worklist | None, current: ReviewCase | None) -> None:
        self._rows.worklist, self._current = worklist, current  # type: ignore[assignment]
        self.refresh()

    def _reorder(self) -> None:
        if self.order.currentIndex():
            self.attention_wanted.emit()
        self.refresh()

    def ordered(self) -> Sequence[ReviewCase]:
        worklist = self._rows.worklist
        if worklist is None or not self.order.currentIndex():
            return worklist.cases if worklist else ()
        return sorted(
            worklist.cases,
            key=lambda case: -found.figures["score"] if (found := worklist.states[case.key].attention) else 0,
        )

    def lists(self, case: ReviewCase) -> bool:
        return bool(self._rows.worklist and self._rows.worklist.status(case) in FILTERS[self.filter.currentText()])

    def refresh(self) -> None:
        rows, worklist, wanted = self._rows, self._rows.worklist, FILTERS[self.filter.currentText()]
        statuses = [(case, worklist.status(case)) for case in self.ordered()] if worklist else []
        rows.beginResetModel()
        rows.cases = [case for case, status in statuses if status in wanted or case is self._current]
        rows.endResetModel()
        self.progress.setRange(0, max(len(statuses), 1))
        self.progress.setValue(sum(status in ("accepted", "flagged", "rejected") for _, status in statuses))
        for number in (n for n, case in enumerate(rows.cases) if case is self._current):
            self.table.selectRow(number)
