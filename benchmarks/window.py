"""The panels against napari's own times: xvfb-run python benchmarks/window.py [JOB [CASES]]."""

import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import napari
import numpy as np
import psutil
from baseline import report
from PIL import Image
from qtpy.QtCore import QEventLoop, QTimer
from qtpy.QtWidgets import QApplication
from speed import head

from napari_cddsa.files.masks import write_volume
from napari_cddsa.files.samples import retina_path
from napari_cddsa.gui import layers
from napari_cddsa.gui.launch import open_window


def until(condition):
    loop = QEventLoop()
    timer = QTimer(interval=1, timeout=lambda: condition() and loop.quit())
    timer.start()
    loop.exec()


def rest(seconds):
    end = time.perf_counter() + seconds
    until(lambda: time.perf_counter() > end)


def drawn(panel):
    QApplication.processEvents()
    panel.canvas.repaint()


def segmented(panel):
    panel.segment()
    until(lambda: not panel.busy)


def stall(folder, side=1411):
    panel, beats = open_window("Segment"), []
    Image.open(retina_path()).resize((side, side)).save(folder / "photograph.png")
    panel.open([folder / "photograph.png"])
    pulse = QTimer(interval=1, timeout=lambda: beats.append(time.perf_counter()))
    gaps = {}
    for title in ("first", "second"):
        drawn(panel)
        beats.clear()
        pulse.start()
        segmented(panel)
        rest(0.3)
        pulse.stop()
        gaps[title] = max(after - before for before, after in pairwise(beats))
    own = []
    for _ in range(3):
        start = time.perf_counter()
        layer = panel.viewer.add_labels(panel.mask.data.copy())
        drawn(panel)
        own.append(time.perf_counter() - start)
        panel.viewer.layers.remove(layer)
    for title, gap in gaps.items():
        print(f"Stall, {title} Segment at {side} px: {gap:.3f} s; napari adds a layer in {np.median(own):.3f} s")


def slider(folder, volume=False):
    sample = "head" if volume else "retina"
    panel, values = open_window("Styles"), iter(np.linspace(0.9, -0.9, 100))
    panel.viewer.open_sample("napari-cddsa", sample)
    rest(0.3)
    panel.pickers.choose(panel.session.entries[volume])
    panel.encode()
    until(lambda: panel.preview.layer is not None and not panel.bank.thumbnails.lane.busy)
    rest(0.5)

    layer, seen = panel.preview.layer, []
    layer.events.set_data.connect(lambda: seen.append("data"))
    panel.canvas.frameSwapped.connect(lambda: seen.append(time.perf_counter()))

    def to_frame(action):
        """Until the first frame after the layer's change is on the screen, from a window at rest."""
        rest(0.1)
        seen.clear()
        start = time.perf_counter()
        action()
        until(lambda: "data" in seen and seen[-1] != "data")
        return seen[len(seen) - seen[::-1].index("data")] - start

    def move():
        panel.weights.sliders[0].setValue(next(values))

    times = np.median([(to_frame(layer.refresh), to_frame(move)) for _ in range(30)], axis=0)
    report(f"Slider to frame, {sample}, against napari's repaint", *times, faster=False)


def memory(folder):
    scan = head(30, 512)
    write_volume(
        scan.pixels.repeat(10, 0), type(scan)(scan.pixels, scan.affine @ np.diag([0.1, 1, 1, 1])), folder / "large.nii"
    )
    panel = open_window("Segment")
    panel.open([folder / "large.nii"])
    panel.pickers.choose(panel.session.entries[1])
    segmented(panel)
    panel.grid.click()
    for index in range(100, 200, 10):
        panel.viewer.dims.set_current_step(0, index)
        drawn(panel)
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    print(f"Peak memory for 512 x 512 x 300 with the channels shown: {int(peak.split()[1]) / 1e6:.2f} GB")


def review(folder, count=12):
    scan = head(100, 512)
    mask = np.zeros(scan.shape, np.uint8)
    mask[40:60, 200:300, 200:300] = 1
    for part, array in (("image", scan.pixels), ("mask", mask)):
        write_volume(array, scan, folder / part / "000.nii.gz")
        for number in range(1, count):
            (folder / part / f"{number:03}.nii.gz").hardlink_to(folder / part / "000.nii.gz")
    panel, ours, theirs, used = open_window("Review"), [], [], []
    panel.open(folder)
    until(lambda: panel.sitting and panel.sitting.opened)
    for _ in range(count - 1):
        until(lambda: panel.sitting._ahead and not panel.sitting.loader.busy)
        start = time.perf_counter()
        panel.step(1)
        until(lambda: not panel.sitting.moving)
        drawn(panel)
        ours.append(time.perf_counter() - start)
        used.append(psutil.Process().memory_info().rss / 1e9)
    rest(1)
    for _ in range(5):
        start = time.perf_counter()
        geometry = layers.geometry(scan)
        added = [panel.viewer.add_image(scan.pixels, **geometry), panel.viewer.add_labels(mask, **geometry)]
        drawn(panel)
        theirs.append(time.perf_counter() - start)
        layers.remove(panel.viewer, added)
    report("Next case, against adding its two layers", np.median(theirs), np.median(ours), faster=False)
    print(f"Memory in each half of {count} cases: {max(used[: count // 2]):.2f} and {max(used[count // 2 :]):.2f} GB")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (stall, slider, memory, review)}
    if len(sys.argv) == 1:
        for job in (*jobs, "slider 1", "stall 3464"):
            subprocess.run([sys.executable, __file__, *job.split()], check=True)
    else:
        with tempfile.TemporaryDirectory() as scratch:
            jobs[sys.argv[1]](Path(scratch), *map(int, sys.argv[2:]))
            napari.current_viewer().close()
