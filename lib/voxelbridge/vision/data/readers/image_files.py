"""Image files in any of Pillow's modes, as arrays."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

MAX_SIDE = 100  # the paper's size. A larger one would only use more memory
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".gif", ".webp")


def read_images(files: Sequence[Path]) -> np.ndarray:
    """Read (files, height, width[, 3]) in 0..1, at the first file's size but at most `MAX_SIDE`."""
    distinct = list(dict.fromkeys(files))
    first = _open_image(distinct[0])
    size = (min(first.width, MAX_SIDE), min(first.height, MAX_SIDE))

    def read_resized(file: Path) -> np.ndarray:
        return np.asarray(_open_image(file).resize(size, Image.Resampling.BOX))

    with ThreadPoolExecutor() as pool:
        by_file = dict(zip(distinct, pool.map(read_resized, distinct), strict=True))
    images = np.array([by_file[file] for file in files])
    is_grey = (images == images[..., :1]).all()
    return (images[..., 0] if is_grey else images) / np.float32(255)


def _open_image(file: Path) -> Image.Image:
    """Open `file` as RGB, composited on black."""
    try:
        with Image.open(file) as opened:
            image = ImageOps.exif_transpose(opened)
    except OSError as error:
        raise ValueError(f"The image {file} cannot be read: {error}") from None
    if image.mode.startswith("I;16"):  # converting would clip 16-bit grey, not scale it
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image.convert("RGB")
