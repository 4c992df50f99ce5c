"""PNG, JPEG, TIFF and BMP."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from napari_cddsa.core.errors import CddsaError
from napari_cddsa.core.scan import Array, Scan
from napari_cddsa.files import formats
from napari_cddsa.files.atomic import write_bytes

REDUCED_RESOLUTION = 1

# Our own limit on the number of pixels lies above the one at which Pillow warns.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def eight_bit_rgb(pixels: Array) -> Array:
    """Grey or colour values of any depth as (H, W, 3) uint8. Cameras put 10, 12 or 14 bits into 16."""
    if pixels.dtype != np.uint8:
        brightest = float(np.nanmax(pixels))
        depths = (1, 8, 10, 12, 14, 16) if pixels.dtype.kind == "f" else (8, 10, 12, 14, 16)
        top = next((2**bits - 1 for bits in depths if brightest < 2**bits - 0.5), brightest)
        pixels = np.rint(np.clip(np.nan_to_num(pixels.astype(np.float32)) * (255 / top), 0, 255)).astype(np.uint8)
    return np.repeat(pixels[..., None], 3, axis=2) if pixels.ndim == 2 else pixels[..., :3]


def open_picture(path: Path) -> Any:
    picture: Any = Image.open(path, formats=("PNG", "JPEG", "TIFF", "BMP"))
    try:
        formats.check_size(path, picture.size, formats.MAX_PIXELS)
        # A JPEG's further frames and a TIFF's reduced pages are previews.
        for page in range(1, 1 if picture.format == "MPO" else getattr(picture, "n_frames", 1)):
            picture.seek(page)
            if not getattr(picture, "tag_v2", {}).get(ExifTags.Base.NewSubfileType, 0) & REDUCED_RESOLUTION:
                raise CddsaError(f"{path}: the file holds several pictures. Save the one you want as its own file.")
        picture.seek(0)
    except BaseException:
        picture.close()
        raise
    return picture


def _deep_colour(path: Path, picture: Any) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour, which leaves a 12-bit picture nearly black."""
    import SimpleITK as sitk

    if picture.format == "TIFF":
        import tifffile

        pixels = tifffile.imread(path, key=0)
        pixels = pixels if pixels.shape[-1] <= 4 else np.moveaxis(pixels, 0, -1)
    else:
        pixels = sitk.GetArrayFromImage(sitk.ReadImage(str(path), imageIO="PNGImageIO"))
    return _with_orientation(eight_bit_rgb(pixels[..., :3]), picture.getexif().get(ExifTags.Base.Orientation, 1))


def _with_orientation(pixels: Array, orientation: int) -> Image.Image:
    picture = Image.fromarray(pixels)
    picture.getexif()[ExifTags.Base.Orientation] = orientation
    return picture


def read_photograph(path: Path) -> Scan:
    with formats.reading(path, "picture"), open_picture(path) as picture:
        deep = picture.mode in ("RGB", "RGBA") and "RGB" in (layout := str(picture.tile[0].args)) and ";16" in layout
        synthetic = formats.SYNTHETIC_MARK in str(picture.info.get("Comment", ""))
        upright = _deep_colour(path, picture) if deep else picture
        ImageOps.exif_transpose(upright, in_place=True)
        direct = upright.mode in ("RGB", "F") or upright.mode.startswith("I")
        pixels = eight_bit_rgb(np.asarray(upright if direct else upright.convert("RGB")))
    return Scan(pixels, None, path, formats.stem_of(path), synthetic=synthetic)


def write_picture(picture: Image.Image, path: Path, note: str = "") -> None:
    buffer = io.BytesIO()
    suffix = formats.suffix_of(path)
    if suffix == ".png":
        text = PngImagePlugin.PngInfo()
        if note:
            text.add_text("Comment", note)
        picture.save(buffer, "PNG", pnginfo=text, compress_level=1)
    elif suffix in (".tif", ".tiff"):
        picture.save(buffer, "TIFF", compression="tiff_adobe_deflate", description=note)
    else:
        raise CddsaError(f"{path}: this picture must be saved without loss. End the name with .png or .tif.")
    write_bytes(path, buffer.getvalue())
