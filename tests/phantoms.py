"""Made-up scans, written with other libraries' writers."""

import csv

import numpy as np
import pydicom
import SimpleITK as sitk
from PIL import Image
from pydicom import uid
from scipy.spatial.transform import Rotation

from napari_cddsa.cli.main import main

AXIAL = np.eye(3)
OBLIQUE = Rotation.from_euler("xz", (15, -10), degrees=True).as_matrix()
SAGITTAL = np.array([[0, 0, -1], [1, 0, 0], [0, -1, 0]], float)
TINY = ("--set", "design.input_size=32", "--set", "batch_size=4")


def run(*arguments):
    return main([str(argument) for argument in arguments])


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def lesion(seed=0, shape=(10, 40, 48)):
    """A head-like image with a bright blob, and the blob's mask."""
    random = np.random.default_rng(seed)
    grid = np.moveaxis(np.indices(shape), 0, -1) / shape
    mask = np.linalg.norm((grid - random.uniform(0.4, 0.6, 3)) / (0.3, 0.16, 0.14), axis=-1) < 1
    tissue = np.linalg.norm(grid[..., 1:] - 0.5, axis=-1) < 0.45
    return (300 * tissue + 400 * mask + random.uniform(0, 40, shape)).astype(np.int16), mask.astype(np.uint8)


def write_volume(path, array, direction=AXIAL, spacing=(0.8, 1.1, 3.0), origin=(-20.0, 7.0, 31.0)):
    image = sitk.GetImageFromArray(array)
    image.SetSpacing(spacing)
    image.SetDirection(direction.ravel().tolist())
    image.SetOrigin(origin)
    path.parent.mkdir(parents=True, exist_ok=True)
    sitk.WriteImage(image, str(path))
    return path


def read_volume(path):
    return sitk.GetArrayFromImage(sitk.ReadImage(str(path)))


def write_cases(folder, names, direction=AXIAL, first_seed=0):
    for seed, name in enumerate(names, first_seed):
        for part, array in zip(("image", "mask"), lesion(seed), strict=True):
            write_volume(folder / part / f"{name}.nii.gz", array, direction)
    return folder


def write_dataset(root):
    for number, domain in enumerate(("one", "two")):
        write_cases(root / domain / "train", [f"{domain}{n}" for n in range(3)], first_seed=10 * number)
        write_cases(root / domain / "test", [f"{domain}-test{n}" for n in range(3)], first_seed=10 * number + 5)
    return root


def write_photograph(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def write_series(folder, array, direction=AXIAL, spacing=(0.8, 1.1, 3.0), **tags):
    folder.mkdir(parents=True, exist_ok=True)
    common = {name: uid.generate_uid() for name in ("StudyInstanceUID", "SeriesInstanceUID", "FrameOfReferenceUID")}
    names = np.random.default_rng(0).permutation(len(array))
    for number, plane in enumerate(array):
        dataset = pydicom.Dataset()
        dataset.file_meta = pydicom.dataset.FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
        dataset.SOPClassUID = uid.MRImageStorage
        dataset.set_pixel_data(plane.astype(np.int16), "MONOCHROME2", 16)
        position = np.array([-20.0, 7.0, 31.0]) + direction[:, 2] * spacing[2] * number
        dataset.update(
            {
                **common,
                **dict.fromkeys(("PatientSex", "AccessionNumber", "ReferringPhysicianName"), ""),
                "PatientName": "Phantom^Secret",
                "PatientID": "ID778899",
                "PatientBirthDate": "19500102",
                "StudyDate": "20200101",
                "StudyTime": "120000",
                "StudyID": "1",
                "Modality": "MR",
                "SeriesNumber": 1,
                "SeriesDescription": "T2",
                "InstanceNumber": number + 1,
                "ImagePositionPatient": [f"{value:.6f}" for value in position],
                "ImageOrientationPatient": [f"{value:.8f}" for value in direction[:, :2].T.ravel()],
                "PixelSpacing": [spacing[1], spacing[0]],
                "SliceThickness": spacing[2],
                **tags,
            }
        )
        dataset.save_as(folder / f"{dataset.SeriesNumber}-{names[number]}.dcm", enforce_file_format=True)
    return folder


def write_translator(folder, pictures):
    assert (
        run("translate", "train", pictures, pictures, "--out", folder / "t", "--size=32", "--width=4", "--steps=3") == 0
    )
    return next((folder / "t").glob("*.safetensors"))
