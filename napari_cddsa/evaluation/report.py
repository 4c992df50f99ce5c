"""Scores as tables and pictures."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from napari_cddsa.evaluation.disentanglement import disentanglement
from napari_cddsa.evaluation.scoring import CaseScore
from napari_cddsa.files.atomic import write_text
from napari_cddsa.files.photographs import write_picture
from napari_cddsa.files.tables import write_table
from napari_cddsa.imaging.pictures import captioned_grid

METRICS = {"dice": "Dice", "assd": "ASSD", "hd95": "HD95"}
WORST = 12
Row = dict[str, object]


def markdown(rows: Sequence[Mapping[str, object]]) -> str:
    columns = list(dict.fromkeys(key for row in rows for key in row))
    cells = [columns, *([str(row.get(key, "")).replace("|", "\\|") for key in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [[cell.ljust(width) for cell, width in zip(line, widths, strict=True)] for line in cells]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def case_rows(scores: Sequence[CaseScore]) -> list[Row]:
    return [
        {
            "domain": each.case.domain,
            "case": each.case.name,
            "structure": name,
            **values,
            "unit": each.unit,
            "fault": each.fault,
        }
        for each in scores
        for name, values in each.structures.items()
    ]


def _summary(rows: Sequence[Row]) -> Row:
    summary: Row = {"cases": len(rows), "failed": sum(bool(row["fault"]) for row in rows)}
    for metric in METRICS:
        values = np.array([row[metric] for row in rows], float)
        values = values[np.isfinite(values)]
        summary[metric] = float(values.mean()) if values.size else np.nan
        summary[f"{metric}_sd"] = float(values.std(ddof=1)) if values.size > 1 else np.nan
    return {**summary, "unit": "/".join(sorted({str(row["unit"]) for row in rows} - {""}))}


def domain_rows(scores: Sequence[CaseScore]) -> list[Row]:
    """A row for each domain and structure. Then, as in the paper, the mean over the domains."""
    groups: dict[tuple[object, object], list[Row]] = {}
    for row in case_rows(scores):
        groups.setdefault((row["domain"], row["structure"]), []).append(row)
    rows = [{"domain": domain, "structure": name, **_summary(members)} for (domain, name), members in groups.items()]
    for name in dict.fromkeys(name for _, name in groups) if len({domain for domain, _ in groups}) > 1 else ():
        own = [row for row in rows if row["structure"] == name]
        pooled = _summary([row for (_, other), members in groups.items() if other == name for row in members])
        means = {metric: float(np.array([row[metric] for row in own], float).mean()) for metric in METRICS}
        rows.append({"domain": "mean of domains", "structure": name, **pooled, **means})
    return rows


def summary_text(scores: Sequence[CaseScore]) -> str:
    def shown(row: Row) -> Row:
        figures = {
            title: f"{row[key]:.2f} ± {row[f'{key}_sd']:.2f}".replace(" ± nan", "") for key, title in METRICS.items()
        }
        return {
            **{key.title(): row[key] for key in ("domain", "structure", "cases", "failed")},
            **figures,
            "Unit": row["unit"],
        }

    figures = disentanglement([(each.case, each.probe) for each in scores if each.probe])
    extra = [{"Disentanglement": name, "Value": f"{value:.1f}"} for name, value in figures.items()]
    return "\n\n".join(markdown(rows) for rows in ([shown(row) for row in domain_rows(scores)], extra) if rows)


def write_report(scores: Sequence[CaseScore], text: str, out: Path) -> None:
    write_table(out / "case_scores.csv", case_rows(scores))
    write_table(out / "domain_scores.csv", domain_rows(scores))
    write_text(out / "scores.md", text + "\n")
    ranked = sorted(scores, key=lambda each: each.dice)
    cells = [
        (each.picture, f"{each.dice:.0f} {each.case.name} {each.case.domain}")
        for each in ranked
        if each.picture is not None
    ]
    if cells:
        title = "The lowest Dice. Red is the label; green and yellow are the model's."
        write_picture(captioned_grid(cells[:WORST], 4, title), out / "worst_cases.png")
