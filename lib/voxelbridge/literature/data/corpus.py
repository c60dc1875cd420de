"""Studies with their peaks, and the split into training, validation and test studies."""

import hashlib
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from voxelbridge.literature.maps import LazyMaps, peaks_to_maps

SPLIT_NAMES = ("train", "validation", "test")
MAX_MAPS_IN_MEMORY = 15_000  # 1.8 GB
MAP_BATCH_SIZE = 1000


def split_of(study_id: int | str) -> str:
    """Assign a study to a split by a hash of its id alone, so that it never changes.

    Parameters
    ----------
    study_id : int or str

    Returns
    -------
    {"train", "validation", "test"}
        With probabilities of 60%, 20% and 20%.
    """
    bucket = int(hashlib.sha256(str(study_id).encode()).hexdigest(), 16) % 10
    return "train" if bucket <= 5 else "validation" if bucket <= 7 else "test"


class ReadReport(NamedTuple):
    """Counts of what `read_studies` converted, assumed or dropped."""

    converted_peaks: int  # from Talairach
    assumed_peaks: int  # of unknown space, taken as MNI
    dropped_peaks: int  # of no listed study, or of one without a title
    dropped_studies: int  # without a peak or a title

    def __str__(self) -> str:
        events = (
            "peaks converted from Talairach",
            "peaks of unknown space taken as MNI",
            "peaks dropped because their study is unlisted or has no title",
            "studies dropped because they have no peak or no title",
        )
        parts = [f"{count:,} {event}" for count, event in zip(self, events, strict=True) if count]
        return "; ".join(parts) or "nothing was changed"


@dataclass(frozen=True, eq=False)
class Corpus:
    """Studies and the peaks that they report. Each parameter is also an attribute.

    Parameters
    ----------
    name : str
    studies : DataFrame
        A row per study, with a unique id and a title.
    peaks : DataFrame
        A row per peak, with its study's id and x, y, z in MNI mm. The rows may be in any order.
    simulated : bool, default False
    report : ReadReport, optional
        What `read_studies` converted, assumed or dropped.

    Attributes
    ----------
    peaks : DataFrame
        Sorted stably into the order of `studies`, so that maps and titles are aligned.

    Raises
    ------
    ValueError
        If a study id is repeated, a study has no peak, or a peak's study is not in `studies`.
    """

    name: str
    studies: pd.DataFrame
    peaks: pd.DataFrame
    simulated: bool = False
    report: ReadReport | None = None

    def __post_init__(self) -> None:
        ids = pd.Index(self.studies["id"])
        _reject_ids(ids[ids.duplicated()], "studies has duplicates")
        study_rows = ids.get_indexer(self.peaks["id"])
        _reject_ids(self.peaks["id"][study_rows < 0], "peaks has unlisted studies")
        _reject_ids(ids[np.bincount(study_rows, minlength=len(ids)) == 0], "studies have no peaks")
        if (np.diff(study_rows) < 0).any():
            peaks = self.peaks.iloc[np.argsort(study_rows, kind="stable")]
            object.__setattr__(self, "peaks", peaks.reset_index(drop=True))

    def __len__(self) -> int:
        return len(self.studies)

    def __repr__(self) -> str:
        origin = "simulated" if self.simulated else "real"
        return f"{self.name} ({origin}): {len(self):,} studies, {len(self.peaks):,} peaks"

    @property
    def is_neuroquery(self) -> bool:
        """Whether the studies are from the NeuroQuery corpus, and not from a file of that name."""
        return self.name == "NeuroQuery" and self.report is None

    @property
    def titles(self) -> list[str]:
        """The title of each study."""
        return self.studies["title"].tolist()

    def maps(self) -> np.ndarray:
        """Compute each study's map.

        Returns
        -------
        ndarray of float32, shape (studies, voxels)
            Row i is the map of ``titles[i]``.
        """
        return peaks_to_maps(self.peaks)

    def targets(self) -> np.ndarray | pd.DataFrame:
        """Return the targets for a model's `fit`.

        Returns
        -------
        ndarray of shape (studies, voxels), or DataFrame
            The maps or, for more than 15,000 studies, the peaks, which take far less memory.
        """
        return self.maps() if len(self) <= MAX_MAPS_IN_MEMORY else self.peaks

    def weighted_maps(self, weights: np.ndarray) -> np.ndarray:
        """Compute ``weights.T @ self.maps()`` in bounded memory.

        Parameters
        ----------
        weights : ndarray, shape (studies, sums) or (studies,)

        Returns
        -------
        ndarray, shape (sums, voxels) or (voxels,)
        """
        if len(weights) != len(self):
            raise ValueError(f"There are {len(self)} studies but {len(weights)} rows of weights.")
        maps = LazyMaps(self.peaks)
        batches = np.array_split(np.arange(len(self)), len(self) // MAP_BATCH_SIZE + 1)
        return np.asarray(sum(weights[rows].T @ maps[rows] for rows in batches))

    def mean_map(self) -> np.ndarray:
        """Compute the mean of the studies' maps in bounded memory.

        Returns
        -------
        ndarray of float32, shape (voxels,)
        """
        return self.weighted_maps(np.ones(len(self), dtype=np.float32)) / len(self)

    def select(self, keep: np.ndarray | pd.Series) -> Self:
        """Select studies, with their peaks.

        Parameters
        ----------
        keep : array-like of bool, shape (studies,)

        Returns
        -------
        Corpus
            The studies where `keep` is true.
        """
        studies = self.studies.loc[np.asarray(keep, dtype=bool)].reset_index(drop=True)
        peaks = self.peaks[self.peaks["id"].isin(studies["id"])].reset_index(drop=True)
        return replace(self, studies=studies, peaks=peaks)

    def sample(self, count: int, seed: int = 0) -> Self:
        """Draw studies at random, without replacement.

        Parameters
        ----------
        count : int
        seed : int, default 0

        Returns
        -------
        Corpus
            At most `count` studies, in their present order.
        """
        return self.select(np.random.default_rng(seed).permutation(len(self)) < count)

    def split(self) -> list[Self]:
        """Split the studies with `split_of`.

        Experiments that share a "paper" in `studies` stay together, since they share participants.

        Returns
        -------
        list of Corpus
            The training, validation and test studies: about 60%, 20% and 20%.
        """
        splits = self.studies["paper" if "paper" in self.studies else "id"].map(split_of)
        return [self.select(splits == name) for name in SPLIT_NAMES]


def _reject_ids(ids: pd.Index | pd.Series, problem: str) -> None:
    if len(ids):
        examples = ids.unique()[:5].tolist()
        raise ValueError(f"Cannot align titles with maps: {problem}, such as the ids {examples}.")
