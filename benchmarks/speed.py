"""Ratios to the baseline, with no window: python benchmarks/speed.py [JOB...]. Run it on a quiet machine."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import torch
from baseline import alternate, plain_decode, plain_networks, plain_segment, report
from PIL import Image
from scipy import ndimage

import napari_cddsa as cddsa
from napari_cddsa.core.card import Architecture, ModelCard, PhotographFraming, VolumeFraming, named_structures
from napari_cddsa.files.masks import write_volume
from napari_cddsa.files.model_file import Weights, write_model
from napari_cddsa.files.models import read_weights
from napari_cddsa.files.samples import head_path, retina_path
from napari_cddsa.imaging.metrics import dice
from napari_cddsa.inference.model import Model
from napari_cddsa.networks.cddsa import Networks
from napari_cddsa.review.worklist import Worklist
from napari_cddsa.training import trainer
from napari_cddsa.training.plan import TrainingRequest

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import phantoms

COMMAND = [sys.executable, "-m", "napari_cddsa"]


def head(slices, side):
    """The sample head in a usual 240 mm field of view, with a scanner's noise."""
    scan = cddsa.read_scan(head_path())
    pixels = np.pad(scan.pixels, ((0, 0), (11, 12), (29, 30))).astype(np.float32)
    zoom = np.array([slices, side, side]) / pixels.shape
    noise = np.random.default_rng(0).rayleigh(2, (side, side))
    return cddsa.Scan(
        (4 * (ndimage.zoom(pixels, zoom, order=0) + noise)).astype(np.int16), scan.affine @ np.diag([*1 / zoom, 1])
    )


def authors_design(folder, photograph=False):
    """The released networks. The weights are random, but mark nothing in air, as trained ones do."""
    architecture = Architecture(in_channels=3 if photograph else 1, out_channels=1)
    tensors = {name: tensor.numpy() for name, tensor in Networks(architecture).state_dict().items()}
    tensors["segmenter.2.bias"] -= 5
    framing = PhotographFraming(disc_fraction=0.38) if photograph else VolumeFraming()
    card = ModelCard(name="imported", architecture=architecture, framing=framing, structures=named_structures(1))
    write_model(Weights(card, tensors), folder / "imported.safetensors")
    return folder / "imported.safetensors"


def volumes(folder, device="cpu"):
    for name, sizes in (("glioma-mri", ((20, 192), (120, 512))), (authors_design(folder), ((20, 256), (8, 512)))):
        model, plain = cddsa.load_model(name, device), plain_networks(name, device)
        for size in sizes:
            scan = head(*size)
            times = alternate(lambda: plain_segment(plain, model, scan), lambda: model.segment(scan), rounds=7)
            report(f"Volume {size}, {model.card.name}, {'bfloat16' if model.runner.reduced else 'float32'}", *times)


def gpu(folder):
    """Checks the GPU's masks against the CPU's, then times it."""
    for name, scan in (("fundus", cddsa.read_scan(retina_path())), ("glioma-mri", head(60, 256))):
        quick, exact = cddsa.load_model(name), cddsa.load_model(name, "cpu", exact=True)
        if quick.device == "cpu":
            sys.exit("There is no GPU.")
        agreement = dice(quick.segment(scan).labels, exact.segment(scan).labels)
        print(f"{name} on {quick.device}: Dice {agreement:.4f} against the CPU")
        if agreement < 0.98:
            sys.exit("The GPU's masks differ from the CPU's.")
    volumes(folder, quick.device)


def photograph(folder):
    model, plain = cddsa.load_model("fundus", "cpu"), plain_networks("fundus")
    crop = torch.zeros(1, 3, *[model.card.architecture.input_size] * 2)
    for side in (2236, 3464):
        scan = cddsa.Scan(np.asarray(Image.open(retina_path()).resize((side, side))))
        times = alternate(torch.no_grad()(lambda: plain(crop)), lambda: model.segment(scan), rounds=15)
        report(f"Photograph of {side * side / 1e6:.0f} megapixels, against one pass", *times, faster=False)


def restyle(folder):
    """A new code each time, on a picture whose anatomy is known."""
    for name in ("fundus", authors_design(folder, photograph=True)):
        weights, plain = read_weights(name), plain_networks(name)
        design = weights.card.architecture.model_copy(update={"input_size": 256})
        model = Model(Weights(weights.card.model_copy(update={"architecture": design}), weights.tensors), "cpu")
        result = model.encode(cddsa.read_scan(retina_path()), "none")
        anatomy, codes = result.slice_anatomy(0).contiguous(), iter(torch.randn(500, 16))
        times = alternate(
            lambda: plain_decode(plain.decoder, anatomy, next(codes)[None]),
            lambda: model.restyle(result, next(codes).numpy()),
            rounds=200,
        )
        report(f"Restyle at 256 px, {model.card.name}", *times)


def run_segment(source, folder, *options):
    out = tempfile.mkdtemp(dir=folder)
    subprocess.run([*COMMAND, "segment", source, "--out", out, *options], check=True, capture_output=True)


def against_the_model_alone(folder, name, rounds):
    model, scans = cddsa.load_model(name), [cddsa.read_scan(path) for path in (folder / "in").iterdir()]
    times = alternate(
        lambda: [model.segment(scan) and None for scan in scans],
        lambda: run_segment(folder / "in", folder, "--model", name),
        rounds=rounds,
        warm=False,
    )
    report(f"{len(scans)} files for {name}, whole process, against the model alone", *times, faster=False)


def volume_files(folder):
    scan = head(20, 192)
    for number in range(200):
        write_volume(np.roll(scan.pixels, number % 9, 1), scan, folder / "in" / f"{number}.nii.gz")
    against_the_model_alone(folder, "glioma-mri", 1)


def command(folder):
    picture = Image.open(retina_path())
    bare = [sys.executable, "-c", "import torch"]
    report(
        "One photograph, against import torch",
        *alternate(lambda: subprocess.run(bare, check=True), lambda: run_segment(retina_path(), folder)),
        faster=False,
    )
    (folder / "in").mkdir()
    for number in range(200):
        picture.crop((0, number, 1411, 1211 + number)).save(folder / "in" / f"{number}.jpg", quality=92)
    against_the_model_alone(folder, "fundus", 3)


def dicom(folder):
    phantoms.write_series(folder, np.random.default_rng(0).integers(0, 2000, (500, 256, 256)))
    reader = sitk.ImageSeriesReader

    def theirs():
        sitk.GetArrayFromImage(sitk.ReadImage(reader.GetGDCMSeriesFileNames(str(folder))))

    report(
        "500 DICOM slices, against SimpleITK",
        *alternate(theirs, lambda: cddsa.read_scan(folder), rounds=3),
        faster=False,
    )


def training(folder):
    """The plain side is the same step in float32 and NCHW."""
    for number, domain in enumerate("ab"):
        phantoms.write_cases(
            folder / "data" / domain / "train", [f"{domain}{n}" for n in range(3)], first_seed=3 * number
        )
    settings = ("design.input_size=128", "batch_per_domain=4", "spacing_mm=0.3")
    ours, plain = (
        trainer._Run(TrainingRequest(folder / "data", folder / name, "released", settings, device="cpu"))
        for name in "xy"
    )
    objective = plain.objective.module.to(memory_format=torch.contiguous_format)
    optimiser, random = torch.optim.Adam(objective.parameters()), np.random.default_rng(0)
    objective.layout = torch.contiguous_format

    def plain_step():
        batch = plain.sampler.batch(0)
        optimiser.zero_grad()
        objective(batch._replace(images=batch.images.contiguous()), random)["total"].backward()
        optimiser.step()

    report("A training step of the released recipe", *alternate(plain_step, ours._step, rounds=3))


def worklist(folder):
    for part in ("image", "mask"):
        (folder / part).mkdir()
        for number in range(5000):
            (folder / part / f"case{number}.nii.gz").write_bytes(b"0")
    start = time.perf_counter()
    print(f"A list of {len(Worklist(folder).cases)} cases opens in {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    jobs = {
        job.__name__: job for job in (volumes, photograph, restyle, command, volume_files, dicom, training, worklist)
    }
    for chosen in sys.argv[1:] or list(jobs):
        with tempfile.TemporaryDirectory() as scratch:
            {**jobs, "gpu": gpu}[chosen](Path(scratch))
