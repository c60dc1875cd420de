"""Retrieve the training studies that are most similar to a query, and their common words."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, TfidfVectorizer

from voxelbridge.core.settings import get_option
from voxelbridge.literature.models.encoder import TextEncoder
from voxelbridge.literature.text.laterality import SIDE_BY_WORD, find_named_sides
from voxelbridge.literature.text.tokens import find_content_words

SHORTLIST_SIZE = 60
MAX_NEIGHBOURS = 30
MIN_KEYWORD_TITLES = 3  # a keyword in fewer of the neighbours' titles is specific to one study


class StudySearch:
    """An index of titles, ranked by TF-IDF cosine plus embedding cosine.

    `method="keywords"` shortlists titles by TF-IDF and embeds only those, so it is ready at once.
    "embeddings" considers every title, so it first embeds the whole corpus.
    """

    def __init__(self, titles: Sequence[str], encoder: TextEncoder, method: str) -> None:
        self.titles, self.encoder = list(titles), encoder
        self._use_shortlist = get_option("search", method, {"keywords": True, "embeddings": False})
        # In titles a side is mostly a hemisphere's, so "left foot" would find left-brain language.
        stop_words = sorted(ENGLISH_STOP_WORDS | SIDE_BY_WORD.keys())
        self._vectorizer = TfidfVectorizer(stop_words=stop_words, sublinear_tf=True)
        self._tfidf = self._vectorizer.fit_transform(self.titles)  # (studies, words)
        self._words = self._vectorizer.get_feature_names_out()
        self._embeddings = np.full((len(self.titles), encoder.features), np.nan, dtype=np.float32)

    def find_neighbours(self, queries: list[str], embeddings: np.ndarray) -> list[np.ndarray]:
        """Return the rows of up to 30 titles, best first, for each query and its embedding."""
        tfidf_cosines = self._vectorizer.transform(queries) @ self._tfidf.T  # sparse
        all_rows = np.arange(len(self.titles))
        pools = [_select_top(row) if self._use_shortlist else all_rows for row in tfidf_cosines]
        self.embed_titles(np.unique(np.concatenate(pools)) if self._use_shortlist else all_rows)
        neighbours, items = [], zip(queries, embeddings, tfidf_cosines, pools, strict=True)
        for query, embedding, tfidf_cosine, pool in items:
            titles = self._embeddings[pool]
            cosine = titles @ embedding / np.linalg.norm(titles, axis=1) / np.linalg.norm(embedding)
            order = np.argsort(-(cosine + tfidf_cosine.toarray()[0, pool]), kind="stable")
            shortlist = pool[order[:SHORTLIST_SIZE]]
            rows = [row for row in shortlist if not _names_other_side(query, self.titles[row])]
            neighbours.append(np.array(rows[:MAX_NEIGHBOURS], dtype=int))
        return neighbours

    def embed_titles(self, rows: np.ndarray) -> np.ndarray:
        """Return the (rows, features) embeddings of titles. Each is computed on first use."""
        if len(missing := rows[np.isnan(self._embeddings[rows, 0])]):
            self._embeddings[missing] = self.encoder.embed_frozen([self.titles[i] for i in missing])
        return self._embeddings[rows]

    def find_keywords(self, rows: np.ndarray, query: str, count: int) -> list[str]:
        """Return up to `count` common words of these titles by TF-IDF, except the query's own."""
        tfidf, query_words = self._tfidf[rows], find_content_words(query)
        totals = np.asarray(tfidf.sum(axis=0))[0]
        common = np.flatnonzero(tfidf.getnnz(axis=0) >= MIN_KEYWORD_TITLES)
        ranked = self._words[common[np.argsort(-totals[common], kind="stable")]]
        return [word for word in ranked if word not in query_words][:count]


def _select_top(scores: csr_matrix) -> np.ndarray:
    """Return the columns of the highest `SHORTLIST_SIZE` values of a sparse row."""
    return scores.indices[np.lexsort((scores.indices, -scores.data))[:SHORTLIST_SIZE]]


def _names_other_side(query: str, title: str) -> bool:
    query_sides = find_named_sides(query)
    return bool(query_sides and find_named_sides(title) - query_sides)
