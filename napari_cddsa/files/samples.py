"""Where the sample scans lie."""

from importlib import resources
from pathlib import Path


def retina_path() -> Path:
    return Path(str(resources.files("skimage") / "data" / "retina.jpg"))


def head_path() -> Path:
    return Path(str(resources.files("napari_cddsa.sample_data") / "head_t1_synthetic_lesion.nii.gz"))
