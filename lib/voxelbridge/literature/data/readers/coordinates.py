"""Parse coordinates and the names of their spaces, and convert Talairach to MNI."""

import math
import unicodedata
from functools import lru_cache
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd

XYZ = ["x", "y", "z"]
StudyTables = tuple[pd.DataFrame, pd.DataFrame]  # studies (id, title), peaks (id, x, y, z, space)
# Typeset minus signs and dashes, and the decimal comma: no coordinate reaches the thousands.
NUMBER_TRANSLATION = str.maketrans("−–—‐‑,", "-----.")
# Lancaster's pooled transform from MNI to Talairach, which BrainMap and NiMARE use.
MNI_TO_TALAIRACH = np.array(
    [
        [0.9357, 0.0029, -0.0072, -1.0423],
        [-0.0065, 0.9396, -0.0726, -1.3940],
        [0.0103, 0.0752, 0.8967, 3.6475],
        [0, 0, 0, 1],
    ]
)


def talairach_to_mni(peaks: np.ndarray) -> np.ndarray:
    """Convert (peaks, 3) coordinates from Talairach mm to MNI mm."""
    return nib.affines.apply_affine(np.linalg.inv(MNI_TO_TALAIRACH), peaks)


def parse_space(name: str) -> str:
    """Return "MNI" or "TAL", or "" if `name` mentions neither or both."""
    name = unicodedata.normalize("NFKC", name).lower()
    mni, talairach = "mni" in name or "icbm" in name, name.startswith("tal") or "talai" in name
    return "" if mni == talairach else "MNI" if mni else "TAL"


def parse_peak(cells: Any, location: str) -> list[float]:
    """Parse `cells` as x, y and z. `location` names the file and line in the error message."""
    try:
        peak = [_parse_number(str(cell)) for cell in cells]
    except (ValueError, TypeError):
        peak = []
    if len(peak) != 3 or not all(map(math.isfinite, peak)):
        raise ValueError(f"{location}: a peak must be three numbers, x, y and z, not {cells!r}.")
    return peak


@lru_cache(maxsize=4096)  # papers round their peaks, so few numbers are distinct
def _parse_number(text: str) -> float:
    return float(text.translate(NUMBER_TRANSLATION).replace("- ", "-"))
