"""MATLAB files and their column-major images."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import io


def read_mat(path: Path, *names: str) -> list[Any]:
    """Read the variables `names` from a MATLAB file."""
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing.")
    try:
        variables = io.loadmat(path, squeeze_me=True, variable_names=names)
    except (ValueError, OSError, IndexError, NotImplementedError, io.matlab.MatReadError) as error:
        raise ValueError(f"{path} is truncated, or is not a MATLAB v5-7 file: {error}") from None
    if missing := [name for name in names if name not in variables]:
        raise ValueError(f"{path} lacks the variables: {', '.join(missing)}.")
    return [variables[name] for name in names]


def reshape_images(rows: np.ndarray, side: int) -> np.ndarray:
    """Reshape (n, side²) `rows`, in MATLAB's column-major order, to (n, side, side)."""
    if rows.ndim != 2 or rows.shape[1] != side**2:
        raise ValueError(f"Expected images of {side} × {side} pixels, but found {rows.shape}.")
    return rows.reshape(-1, side, side).transpose(0, 2, 1)
