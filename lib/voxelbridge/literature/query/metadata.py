"""The titles, terms and region names that a model does not store. Any may be unavailable."""

from functools import cached_property

import numpy as np
import pandas as pd

from voxelbridge.core.downloads import load_if_available
from voxelbridge.literature.data import atlas
from voxelbridge.literature.data.corpus import Corpus
from voxelbridge.literature.data.loading import load_corpus
from voxelbridge.literature.data.terms import count_title_terms, load_vocabulary
from voxelbridge.literature.grid import find_nearest_voxels
from voxelbridge.literature.models.text2map.estimator import hash_texts

UNAVAILABLE = "(unavailable)"


class MetadataLookup:
    """A lookup of titles, terms and region names, which loads each dataset on first use.

    Parameters
    ----------
    corpus : Corpus, optional
        The corpus that the model was fitted on, wholly or in part. The default is NeuroQuery.

    Attributes
    ----------
    simulated : bool
        Whether the corpus is simulated.
    """

    def __init__(self, corpus: Corpus | None = None) -> None:
        self._user_corpus = corpus
        self.simulated = corpus is not None and corpus.simulated

    @cached_property
    def corpus(self) -> Corpus | None:
        """The corpus, or None if it is unavailable."""
        return self._user_corpus or load_if_available(lambda: load_corpus("neuroquery"))

    def get_studies(self, keys: np.ndarray) -> pd.DataFrame:
        """Return the title and link for each of the (studies,) `hash_texts` keys."""
        table = self._studies_by_key.reindex(keys).reset_index(drop=True)
        return table.fillna({"title": UNAVAILABLE, "link": ""})

    def get_terms(self, keys: np.ndarray) -> list[str]:
        """Return the term for each of the (terms,) `hash_texts` keys."""
        return [self._terms_by_key.get(key, UNAVAILABLE) for key in keys.tolist()]

    def find_region_names(self, points_mm: np.ndarray) -> list[str]:
        """Name the Harvard-Oxford region at each point.

        Parameters
        ----------
        points_mm : ndarray of shape (points, 3)
            MNI coordinates.

        Returns
        -------
        list of str
            The region of each point's nearest voxel, or "(unavailable)" without the atlas.
        """
        names = self._region_names
        return [UNAVAILABLE if names is None else names[i] for i in find_nearest_voxels(points_mm)]

    def describe_missing(self, *datasets: str) -> list[str]:
        """Return a sentence for each unavailable one of "titles", "terms" and "regions"."""
        # Functions, so that only the requested datasets are loaded.
        checks = {
            "titles": lambda: self.corpus is None and "NeuroQuery's studies",
            "terms": lambda: self._vocabulary is None and "NeuroQuery's terms",
            "regions": lambda: self._region_names is None and "The Harvard-Oxford region names",
        }
        advice = "Run `voxelbridge fetch`, and then start Python afresh."
        return [f"{label} are missing. {advice}" for name in datasets if (label := checks[name]())]

    @cached_property
    def _studies_by_key(self) -> pd.DataFrame:
        if self.corpus is None:
            return pd.DataFrame(columns=["title", "link"], dtype=str)
        table = build_link_table(self.corpus.studies).set_axis(hash_texts(self.corpus.titles))
        return table[~table.index.duplicated()]

    @cached_property
    def _vocabulary(self) -> list[str] | None:
        is_neuroquery = self._user_corpus is None or self._user_corpus.is_neuroquery
        return load_if_available(load_vocabulary) if is_neuroquery else []

    @cached_property
    def _terms_by_key(self) -> dict[int, str]:
        from_titles = count_title_terms(self._user_corpus.titles)[0] if self._user_corpus else []
        terms = [*(self._vocabulary or []), *from_titles]
        return dict(zip(hash_texts(terms).tolist(), terms, strict=True))

    @cached_property
    def _region_names(self) -> np.ndarray | None:
        return load_if_available(atlas.load_region_names)


def build_link_table(studies: pd.DataFrame) -> pd.DataFrame:
    """Return each study's title, and its PubMed URL if its PubMed id is known."""
    pmids = studies.get("pmid", pd.Series("", studies.index)).astype(str)
    links = ("https://pubmed.ncbi.nlm.nih.gov/" + pmids + "/").where(pmids.str.isdigit(), "")
    return pd.DataFrame({"title": studies["title"], "link": links})


def format_table(table: pd.DataFrame) -> str:
    """Format `table` for a terminal, or return "" if it has no rows."""
    return table.to_string(index=False, float_format="%.2f", max_colwidth=70) if len(table) else ""
