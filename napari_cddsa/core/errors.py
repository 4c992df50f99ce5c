"""Errors that the CLI and the panels show without a traceback."""


class CddsaError(Exception):
    """A fault that the user can mend. The message names the file, the cause and the remedy."""


class NoDiscError(CddsaError):
    """The photograph shows no optic disc."""


class AmbiguousOutputError(CddsaError):
    """A checkpoint's tensors do not tell how its outputs become a mask."""


class CancelledError(Exception):
    """Raised from a progress callback to stop the work that reports to it."""
