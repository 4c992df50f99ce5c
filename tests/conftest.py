import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import napari_cddsa as cddsa
from napari_cddsa.files.samples import head_path, retina_path

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the reference outputs and public data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def fundus():
    return cddsa.load_model("fundus", "cpu")


@pytest.fixture(scope="session")
def glioma():
    return cddsa.load_model("glioma-mri", "cpu")


@pytest.fixture(scope="session")
def retina():
    return cddsa.read_scan(retina_path())


@pytest.fixture(scope="session")
def head():
    return cddsa.read_scan(head_path())


@pytest.fixture
def tool():
    """Runs another project's program, and returns what it printed."""

    def run(name, *arguments):
        if not shutil.which(name):
            (pytest.fail if os.environ.get("CDDSA_TESTS_NEED_TOOLS") else pytest.skip)(f"needs {name}")
        done = subprocess.run([name, *map(str, arguments)], capture_output=True, text=True, check=False)
        return done.stdout + done.stderr

    return run


@pytest.fixture
def torchrun():
    def run(*arguments):
        launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
        command = [
            *launcher,
            f"--master-port={20000 + os.getpid() % 20000}",
            "-m",
            "napari_cddsa",
            *map(str, arguments),
        ]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
        assert done.returncode == 0, done.stderr[-3000:]

    return run
