"""Labelled data sets, in the layouts that users have."""

from dataclasses import dataclass
from pathlib import Path

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.files import formats
from napari_cddsa.files.masks import read_mask
from napari_cddsa.files.pairing import IMAGE_FOLDERS, MASK_FOLDERS, Pair, child, pair_by_name, scan_entries
from napari_cddsa.files.scans import check_exists, read_scan
from napari_cddsa.files.tables import cell_path, read_table

SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
NASOPHARYNGEAL_SEQUENCES = {"T1WI": "ROI-T1", "T2WI": "ROI-T2", "CE-T1WI": "ROI-CE-T1"}


@dataclass(frozen=True)
class Case:
    files: Pair
    domain: str
    split: str
    """train, validation or test; empty where the data set has no splits."""
    patient: str

    @property
    def name(self) -> str:
        return self.files.name

    def read(self) -> tuple[Scan, Array]:
        if self.files.fault:
            raise CddsaError(self.files.fault)
        if self.files.mask is None:
            raise CddsaError(f"{self.files.image}: it has no mask. Add one with the same name, or remove the image.")
        scan = read_scan(self.files.image)
        return scan, read_mask(self.files.mask, scan, cup=self.files.cup, resample=False)


def _image_folder(folder: Path) -> Path | None:
    return child(child(folder, "rois") or folder, *IMAGE_FOLDERS)


def _split_cases(folder: Path, domain: str, split: str) -> list[Case]:
    images = _image_folder(folder)
    if images is None:
        return []
    pairs = pair_by_name(scan_entries(images), scan_entries(child(images.parent, *MASK_FOLDERS)))
    return [Case(pair, domain, split, pair.name.casefold()) for pair in pairs]


def _domain_cases(folder: Path) -> list[Case]:
    splits = [item for item in formats.visible_entries(folder) if item.is_dir() and item.name.lower() in SPLITS]
    domain = folder.resolve().name
    cases = [case for item in splits for case in _split_cases(item, domain, SPLITS[item.name.lower()])]
    return cases or _split_cases(folder, domain, "")


def _nasopharyngeal_cases(root: Path) -> list[Case]:
    """The public set of Li et al. (2025): a folder a patient, with a DICOM folder and a mask for each sequence."""
    cases = []
    for patient in filter(Path.is_dir, formats.visible_entries(root)):
        masks = {formats.stem_of(item).lower(): item for item in scan_entries(patient)}
        for sequence, mask in NASOPHARYNGEAL_SEQUENCES.items():
            if images := child(patient, sequence.lower()):
                cases.append(Case(Pair(patient.name, images, masks.get(mask.lower())), sequence, "", patient.name))
    return cases


def _table_cases(table: Path) -> list[Case]:
    cases = []
    spellings: dict[str, str] = {}
    for row in read_table(table, ("image", "mask")):
        if not row["image"]:
            raise CddsaError(f"{table}: the row '{' '.join(row.values()).strip()}' has no image. Fill it or remove it.")
        image = cell_path(table, row["image"])
        mask, cup = (cell_path(table, row[key]) if row.get(key) else None for key in ("mask", "cup"))
        name = row.get("case") or formats.stem_of(image)
        split = row.get("split", "").lower()
        if split and split not in SPLITS:
            raise CddsaError(f"{table}: the split '{split}' is unknown. Use train, validation or test.")
        for key in ("domain", "patient"):
            if row.get(key) == "":
                raise CddsaError(f"{table}: the row of {row['image']} has no {key}. Fill the cell.")
        domain = spellings.setdefault(row.get("domain", "all").casefold(), row.get("domain", "all"))
        patient = row.get("patient", name).casefold()
        cases.append(Case(Pair(name, image, mask, cup), domain, SPLITS.get(split, ""), patient))
    return list(dict.fromkeys(cases))


def find_cases(path: Path) -> list[Case]:
    """List a data set's cases without opening their files."""
    check_exists(path)
    if path.is_file():
        cases = _table_cases(path)
    else:
        domains = filter(Path.is_dir, formats.visible_entries(path))
        cases = _domain_cases(path) or [case for folder in domains for case in _domain_cases(folder)]
        cases = cases or _nasopharyngeal_cases(child(path, "mri-segments") or path)
    if not cases:
        raise CddsaError(
            f"{path}: no cases were found. Lay the data out as <domain>/<train|test>/<image|mask>/<case>, "
            "or list it in a CSV with the columns image, mask, domain and patient."
        )
    return cases


def match_domain(cases: list[Case], name: str) -> str:
    domains = sorted({case.domain for case in cases})
    for domain in domains:
        if domain.casefold() == name.casefold():
            return domain
    raise CddsaError(f"The data set has no domain '{name}'. Its domains are {', '.join(domains)}.")
