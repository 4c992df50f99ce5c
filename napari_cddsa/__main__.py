"""`python -m napari_cddsa`, which torchrun needs."""

from napari_cddsa.cli.main import run

run()
