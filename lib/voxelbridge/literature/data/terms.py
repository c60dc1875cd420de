"""Counts of terms in each study: NeuroQuery's 7,547, or the words of any corpus's titles."""

from collections.abc import Iterable, Sequence

import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from voxelbridge.core import downloads

SOURCES = ("abstract", "keywords", "title")  # in the registry's order
Terms = tuple[list[str], sparse.csr_array]  # the terms, and their (studies, terms) counts


def load_term_counts(ids: Sequence[int]) -> tuple[list[str], dict[str, sparse.csr_array]]:
    """Return the terms, and each source's (studies, terms) counts in the order of `ids`."""
    *count_files, _ = downloads.fetch_dataset("neuroquery-terms")
    studies = pd.read_csv(downloads.fetch_dataset("neuroquery")[1], sep="\t", usecols=["id"])
    rows = pd.Index(studies["id"]).get_indexer(ids)
    if (rows < 0).any():
        raise ValueError(f"ids holds {list(ids)[rows.argmin()]}, which is not one of NeuroQuery's.")
    counts = {
        source: sparse.csr_array(sparse.load_npz(file))[rows]
        for source, file in zip(SOURCES, count_files, strict=True)
    }
    return load_vocabulary(), counts


def load_vocabulary() -> list[str]:
    """Return NeuroQuery's terms, in the order of the columns of their counts."""
    return downloads.fetch_dataset("neuroquery-terms")[-1].read_text(encoding="utf-8").splitlines()


def load_terms(ids: Iterable[int]) -> Terms:
    """Load the counts of NeuroQuery's terms in studies' abstracts, keywords and titles.

    Parameters
    ----------
    ids : iterable of int
        Ids of NeuroQuery's studies.

    Returns
    -------
    terms : list of str
    counts : csr_array, shape (studies, terms)
        In the order of `ids`. A term in a title or a keyword counts double.
    """
    terms, counts = load_term_counts(list(ids))
    return terms, counts["abstract"] + 2 * counts["keywords"] + 2 * counts["title"]


def count_title_terms(titles: Sequence[str]) -> Terms:
    """Count the unigrams and bigrams of titles, for a corpus that has no abstracts.

    Parameters
    ----------
    titles : sequence of str

    Returns
    -------
    terms : list of str
        Without English stop words.
    counts : csr_array, shape (titles, terms)
    """
    vectorizer = CountVectorizer(stop_words="english", ngram_range=(1, 2))
    counts = vectorizer.fit_transform(titles)
    return vectorizer.get_feature_names_out().tolist(), sparse.csr_array(counts)
