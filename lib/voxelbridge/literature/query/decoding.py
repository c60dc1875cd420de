"""Decoding: from a map or a coordinate to the closest terms and studies."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
import pandas as pd
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import SpatialImage
from scipy import ndimage

from voxelbridge.literature import grid
from voxelbridge.literature.data.corpus import Corpus
from voxelbridge.literature.metrics import normalise_maps
from voxelbridge.literature.models.text2map.term_index import TermIndex
from voxelbridge.literature.query.metadata import MetadataLookup, build_link_table, format_table

Location = SpatialImage | str | Path | Sequence[float] | np.ndarray
Scores = tuple[pd.Series, pd.DataFrame]  # a score for each term, and the ranked studies
MAX_CANDIDATE_STUDIES = 1000  # whose maps are computed and correlated
MAX_MASK_DISTANCE_MM = 8.0  # for a coordinate
MAX_VOXELS = 400**3


@dataclass(frozen=True, repr=False, eq=False)
class Decoding:
    """The result of `decode`.

    Attributes
    ----------
    terms, studies : DataFrame
        Ranked, the closest first.
    notes : list of str
        Which data are simulated or unavailable.
    """

    terms: pd.DataFrame
    studies: pd.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        tables = filter(None, map(format_table, (self.terms, self.studies)))
        caveat = "These are resemblances. They do not show what a brain was doing."
        return "\n\n".join([*tables, " ".join([*self.notes, caveat])])


def decode_location(location: Any, count: int, index: TermIndex, names: MetadataLookup) -> Decoding:
    """Return the `count` terms and studies closest to an image, a file or a coordinate."""
    if count < 1:
        raise ValueError(f"count must be 1 or more, not {count}.")
    score = _score_image if isinstance(location, SpatialImage | str | Path) else _score_coordinate
    term_scores, studies = score(location, index, names)
    terms = term_scores.to_frame().assign(term=names.get_terms(index.keys)).iloc[:, ::-1]
    terms = terms.nlargest(count, terms.columns[1]).reset_index(drop=True)
    notes = ["Simulated data."] * names.simulated + names.describe_missing("terms", "titles")
    return Decoding(terms, studies.head(count).reset_index(drop=True), notes)


def read_map(source: SpatialImage | str | Path) -> np.ndarray:
    """Read the positive part of an image as a map, smoothed by 4 mm.

    Papers report peaks and not troughs. If it were kept, the trough of "left hand minus right
    hand" would cancel its peak against any bilateral term.

    Parameters
    ----------
    source : NIfTI image, str or Path
        One 3-D image in MNI space, on any grid and in any orientation, or its file.

    Returns
    -------
    ndarray of shape (voxels,)
    """
    from nilearn.image import smooth_img

    is_image = isinstance(source, SpatialImage)
    name = "The image" if is_image else str(source)
    try:
        image: Any = source if is_image else nib.load(Path(name).expanduser())
        if len(image.shape) < 3 or np.prod(image.shape[3:]) > 1:
            raise ValueError(f"{name} must hold one 3-D map, but its shape is {image.shape}.")
        if np.prod(image.shape) > MAX_VOXELS:
            raise ValueError(f"{name} has more than {MAX_VOXELS:,} voxels. Resample it to 1 mm.")
        header = image.header
        if isinstance(image, nib.Nifti1Pair) and not (header["sform_code"] or header["qform_code"]):
            raise ValueError(f"{name} has no orientation: its sform_code and qform_code are 0.")
        volume = image.get_fdata(dtype=np.float32, caching="unchanged").reshape(image.shape[:3])
    except (ImageFileError, EOFError, zlib.error) as error:
        raise ValueError(f"{name} is damaged or is not a NIfTI file: {error}") from None
    # Smoothing keeps a small region from falling between the 4 mm grid's points.
    smoothed = smooth_img(nib.Nifti1Image(volume.clip(0), image.affine), grid.VOXEL_MM)
    values = grid.resample_to_map(smoothed)
    if not normalise_maps(values[None]).any():
        problem = f"{name} is constant, or never above zero, inside the brain."
        raise ValueError(f"{problem} Is it in MNI space?")
    return values


def _score_image(source: Any, index: TermIndex, names: MetadataLookup) -> Scores:
    """Correlate with the mean map projected out, without which every map resembles "task"."""
    [residual] = index.residualise_maps(read_map(source)[None])
    term_scores = pd.Series(index.correlate_residual(residual), name="r")
    if names.corpus is None:
        return term_scores, pd.DataFrame(columns=["title", "link", "r"])
    candidates = _select_candidates(names.corpus, residual)
    correlations = index.residualise_maps(candidates.maps()) @ residual
    studies = build_link_table(candidates.studies).assign(r=correlations)
    return term_scores, studies.sort_values("r", ascending=False)


def _score_coordinate(coordinate: Any, index: TermIndex, names: MetadataLookup) -> Scores:
    """Score terms by their z at the coordinate, and studies by their nearest peak's distance."""
    point = np.asarray(coordinate, dtype=float)
    if point.shape != (3,) or not np.isfinite(point).all():
        raise ValueError(f"Give a NIfTI image or file, or three numbers in MNI mm, not {point}.")
    [voxel_index] = grid.find_nearest_voxels(point)
    if np.linalg.norm(grid.voxel_coordinates()[voxel_index] - point) > MAX_MASK_DISTANCE_MM:
        raise ValueError(f"{point.tolist()} is outside the brain. Give x, y, z in MNI mm.")
    term_scores = pd.Series(index.compute_z(voxel_index), name="z")
    if (corpus := names.corpus) is None:
        return term_scores, pd.DataFrame(columns=["title", "link", "mm away"])
    distances = pd.Series(np.linalg.norm(corpus.peaks[["x", "y", "z"]] - point, axis=1))
    nearest = distances.groupby(corpus.peaks["id"].to_numpy(), sort=False).min().to_numpy()
    studies = build_link_table(corpus.studies).assign(**{"mm away": nearest})
    return term_scores, studies.sort_values("mm away", kind="stable")


def _select_candidates(corpus: Corpus, values: np.ndarray) -> Corpus:
    """Select the studies whose peaks lie highest on a map: a fast proxy for the correlation."""
    volume = ndimage.gaussian_filter(grid.unmask(values).astype(float), 1)
    peaks = corpus.peaks.drop_duplicates()
    indices = nib.affines.apply_affine(np.linalg.inv(grid.AFFINE), peaks[["x", "y", "z"]])
    heights = pd.Series(ndimage.map_coordinates(volume, indices.T, order=1))
    by_study = heights.groupby(peaks["id"].to_numpy(), sort=False)
    best = (by_study.sum() / np.sqrt(by_study.size())).nlargest(MAX_CANDIDATE_STUDIES)
    return corpus.select(corpus.studies["id"].isin(best.index))
