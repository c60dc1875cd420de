"""The answer to a query: two maps, a verdict, and the evidence behind them."""

import re
from dataclasses import dataclass
from functools import cached_property

import nibabel as nib
import numpy as np
import pandas as pd

from voxelbridge.literature.grid import maps_to_image
from voxelbridge.literature.models.text2map.estimator import Text2Map
from voxelbridge.literature.query.clusters import find_clusters
from voxelbridge.literature.query.coverage import Verdict
from voxelbridge.literature.query.metadata import MetadataLookup, format_table
from voxelbridge.literature.text.tokens import WORD_PATTERN, find_content_words

CAVEAT = (
    "A prediction of where papers report peaks, not a significance test. "
    "z is the predicted difference over its bootstrap standard error."
)
MAX_SUPPORTING_STUDIES = 10
MAX_ABLATED_WORDS = 24  # each costs a pass through the encoder


@dataclass(frozen=True, repr=False, eq=False)
class Answer:
    """The result of `ask`: the predicted map, what is specific to the query, and the evidence.

    For a contrast, both maps show `query` minus `versus`. Unless `drawn` is true, reading a map
    or a table raises ValueError.

    Attributes
    ----------
    query : str
        The query.
    versus : str or None
        The subtracted query of a contrast.
    verdict : Verdict
        Its `label`, `closeness` and `notes` say whether the literature covers the query.
    maps : tuple of two ndarrays of shape (voxels,), or None
        `values` and `z`, or None if they are withheld.
    model : Text2Map
        The model that made the prediction.
    names : MetadataLookup
        Looks up titles and region names.
    """

    query: str
    versus: str | None
    verdict: Verdict
    maps: tuple[np.ndarray, np.ndarray] | None
    model: Text2Map
    names: MetadataLookup

    def __repr__(self) -> str:
        return f"{self.heading}{' (simulated data)' * self.names.simulated}: {self.verdict}"

    @property
    def heading(self) -> str:
        """The quoted query or contrast."""
        return " less ".join(f"“{text}”" for text in self.texts)

    @property
    def texts(self) -> list[str]:
        """`query`, then `versus` if there is one."""
        return [self.query] if self.versus is None else [self.query, self.versus]

    @property
    def drawn(self) -> bool:
        """Whether the answer has maps."""
        return self.maps is not None

    @property
    def values(self) -> np.ndarray:
        """The predicted map, of shape (voxels,)."""
        return self._require_maps()[0]

    @property
    def z(self) -> np.ndarray:
        """The prediction minus the mean map, over its standard error, of shape (voxels,)."""
        return self._require_maps()[1]

    @property
    def image(self) -> nib.Nifti1Image:
        """`values` as a 3-D NIfTI image in MNI space."""
        return maps_to_image(self.values)

    @property
    def z_image(self) -> nib.Nifti1Image:
        """`z` as a 3-D NIfTI image in MNI space."""
        image = maps_to_image(self.z)
        image.header["descrip"] = b"z-like prediction, not a significance test"
        return image

    @cached_property
    def clusters(self) -> pd.DataFrame:
        """The clusters of `z`, with their peaks' MNI coordinates and Harvard-Oxford names."""
        is_contrast = self.versus is not None
        effect = self.values if is_contrast else self.values - self.model.get_mean_map()
        table = find_clusters(self.z, effect, two_sided=is_contrast)
        return table.assign(region=self.names.find_region_names(table[["x", "y", "z"]].to_numpy()))

    @cached_property
    def studies(self) -> pd.DataFrame:
        """The training studies that are most similar to each text, with PubMed links."""
        self._require_maps()
        count = MAX_SUPPORTING_STUDIES // len(self.texts)
        keys, similarities = self.model.find_similar_studies(self.texts, count)
        table = self.names.get_studies(keys.ravel()).assign(similarity=similarities.ravel())
        queries = np.repeat(self.texts, keys.shape[1])
        return table if self.versus is None else table.assign(query=queries)

    @cached_property
    def words(self) -> pd.DataFrame:
        """How far the map moves without each word, as a share of its distance from the mean map."""
        self._require_maps()
        tables = [_ablate_words(text, self.model).assign(query=text) for text in self.texts]
        table = pd.concat(tables, ignore_index=True)
        return table.drop(columns="query") if self.versus is None else table

    @property
    def missing(self) -> list[str]:
        """A sentence for each dataset that the tables need and that is unavailable."""
        return self.names.describe_missing("titles", "regions")

    def summary(self) -> str:
        """Format the answer for a terminal.

        Returns
        -------
        str
            The verdict and, if there are maps, the clusters and supporting studies.
        """
        if not self.drawn:
            return repr(self)
        tables = format_table(self.clusters) or "No cluster stands out.", format_table(self.studies)
        return "\n\n".join([repr(self), *tables, " ".join([*self.missing, CAVEAT])])

    def _require_maps(self) -> tuple[np.ndarray, np.ndarray]:
        if self.maps is None:
            raise ValueError(f"There is no map for {self}")
        return self.maps


def _ablate_words(text: str, model: Text2Map) -> pd.DataFrame:
    """Measure the relative change in the map when each of the longest content words is removed."""
    distinct = dict.fromkeys(w.lower() for w in WORD_PATTERN.findall(text) if find_content_words(w))
    words = sorted(distinct, key=len, reverse=True)[:MAX_ABLATED_WORDS]
    ablated = [re.sub(rf"(?i)(?<![^\W_]){re.escape(word)}(?![^\W_])", "", text) for word in words]
    has_content = np.array([bool(find_content_words(rest)) for rest in ablated], dtype=bool)
    texts = [text, *(" ".join(rest.split()) for rest in np.array(ablated)[has_content])]
    full, *partials = model.predict_maps(texts) - model.get_mean_map()
    effects = np.ones(len(words))  # without its only content word, a query predicts the mean map
    effects[has_content] = [np.linalg.norm(full - part) / np.linalg.norm(full) for part in partials]
    return pd.DataFrame({"word": words, "effect": effects}).sort_values("effect", ascending=False)
