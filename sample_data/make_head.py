"""Make the sample MRI from the head in Debian's mricron-data: python sample_data/make_head.py PATH/TO/ch2.nii.gz"""

import sys
from pathlib import Path

import nibabel as nib
import numpy as np
from scipy import ndimage

LESION_CENTRE_MM = (30, 22, 22)
LESION_RADII_MM = (19, 23, 17)


def main(source: Path) -> None:
    head = nib.Nifti1Image.load(source)
    voxels = head.get_fdata(dtype=np.float32)
    random = np.random.default_rng(0)
    places = nib.affines.apply_affine(head.affine, np.moveaxis(np.indices(voxels.shape), 0, -1))
    lumps, grain = (ndimage.gaussian_filter(random.standard_normal(voxels.shape), size) for size in (6, 2))
    distance = np.linalg.norm((places - LESION_CENTRE_MM) / LESION_RADII_MM, axis=-1) + 0.07 * lumps / lumps.std()
    weight = np.clip((1.1 - distance) / 0.25, 0, 1)
    # A low-grade glioma is darker than grey matter on T1.
    voxels = voxels * (1 - weight) + weight * (58 + 4 * grain / grain.std())
    slabs = voxels[..., :180].reshape(*voxels.shape[:2], -1, 4).mean(-1)
    affine = head.affine @ nib.affines.from_matvec(np.diag([1, 1, 4]), [0, 0, 1.5])
    sample = nib.Nifti1Image(slabs.round().astype(np.uint8), affine)
    sample.set_qform(affine, 1)
    sample.set_sform(affine, 1)
    sample.header.set_xyzt_units("mm")
    sample.header["descrip"] = b"cddsa synthetic image: a lesion painted into a real head"
    nib.save(sample, Path(__file__).with_name("head_t1_synthetic_lesion.nii.gz"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
