"""The training data of both text models: each study's text or texts, and its map."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from voxelbridge.literature.grid import validate_maps
from voxelbridge.literature.maps import LazyMaps
from voxelbridge.literature.models.encoder import validate_texts

Texts = Iterable[str] | Iterable[Sequence[str]]
Maps = np.ndarray | LazyMaps
Validation = tuple[Iterable[str], ArrayLike]
Studies = tuple[list[list[str]], Maps]  # a list of texts for each study, and the maps
MAX_VALIDATION_STUDIES = 5000  # whose maps are computed from a table of peaks


def validate_studies(texts: Texts, maps: ArrayLike, split: str) -> Studies:
    """Check that `texts` and `maps` describe the same studies. `split` names them in errors."""
    entries: list[Any] = [texts] if isinstance(texts, str) else list(texts)
    if entries and all(isinstance(entry, list | tuple) for entry in entries):
        text_lists = [validate_texts(entry) for entry in entries]
    else:
        text_lists = [[text] for text in validate_texts(entries)]
    if len(sizes := sorted({len(entry) for entry in text_lists})) > 1:
        raise ValueError(f"Each {split} study must have the same number of texts, not {sizes}.")
    is_peak_table = isinstance(maps, pd.DataFrame) and "id" in maps
    targets = LazyMaps(maps) if is_peak_table else validate_maps(maps, f"The {split} maps")
    if len(text_lists) != len(targets):
        raise ValueError(f"There are {len(text_lists)} {split} texts but {len(targets)} maps.")
    return text_lists, targets


def select_studies(text_lists: list[list[str]], maps: Maps, rows: np.ndarray) -> Studies:
    """Return the studies at the indices `rows`. Lazy maps stay lazy."""
    selected = LazyMaps(maps.select_peaks(rows)) if isinstance(maps, LazyMaps) else maps[rows]
    return [text_lists[row] for row in rows], selected


def build_validation_set(text_lists: list[list[str]], maps: Maps) -> tuple[list[str], np.ndarray]:
    """Return each study's first text and its dense map. Lazy maps are evenly subsampled."""
    if isinstance(maps, np.ndarray):
        return [texts[0] for texts in text_lists], maps
    rows = np.arange(0, len(maps), -(-len(maps) // MAX_VALIDATION_STUDIES))
    return [text_lists[row][0] for row in rows], maps[rows]
