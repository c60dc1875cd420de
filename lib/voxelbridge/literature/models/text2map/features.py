"""Text2Map's text features (projected embeddings and TF-IDF), and the kernel between them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches

ROW_BATCH_SIZE = 512  # kernel rows or maps computed at once, which bounds temporary memory
# Unigrams and bigrams are identified by a hash, so a saved model holds none of the corpus's text.
HASHER = HashingVectorizer(
    n_features=2**31 - 1,
    ngram_range=(1, 2),
    stop_words="english",
    strip_accents="unicode",
    alternate_sign=False,
    norm=None,
    dtype=np.float32,
)


class TextFeatures(NamedTuple):
    """Two representations of the same texts, each with rows of unit norm."""

    embeddings: np.ndarray  # (texts, dimensions)
    tfidf: sparse.csr_array  # (texts, n-grams)

    def select_rows(self, rows: np.ndarray | slice) -> "TextFeatures":
        """Return the features of the texts at `rows`."""
        return TextFeatures(self.embeddings[rows], self.tfidf[rows])


@dataclass(frozen=True)
class TextFeatureExtractor:
    """The fitted transform from texts and their raw embeddings to `TextFeatures`."""

    mean_embedding: np.ndarray  # (encoder features,)
    projection: np.ndarray  # (encoder features, dimensions)
    hashes: np.ndarray  # (n-grams,) of the training texts, sorted
    idf: np.ndarray  # (n-grams,) inverse document frequencies

    @classmethod
    def fit(cls, texts: list[str], embeddings: np.ndarray, titles: slice, dimensions: int) -> Self:
        """Fit to texts, centring on the rows `titles`: what all titles share tells none apart."""
        mean_embedding = normalize(embeddings[titles]).mean(axis=0)
        centred = normalize(normalize(embeddings) - mean_embedding)
        projection = np.linalg.eigh(centred.T @ centred).eigenvectors[:, -dimensions:]
        hashes, document_counts = np.unique(HASHER.transform(texts).indices, return_counts=True)
        idf = 1 + np.log((1 + len(texts)) / (1 + document_counts), dtype=np.float32)
        return cls(mean_embedding, np.ascontiguousarray(projection), hashes, idf)

    def transform(self, texts: list[str], embeddings: np.ndarray) -> TextFeatures:
        """Return the features of `texts`, given their (texts, encoder features) embeddings."""
        return TextFeatures(normalize(self.project(embeddings)), self.compute_tfidf(texts))

    def project(self, embeddings: np.ndarray) -> np.ndarray:
        """Centre and project raw embeddings to (texts, dimensions), without normalising them."""
        return (normalize(embeddings) - self.mean_embedding) @ self.projection

    def compute_cosines(
        self, embeddings: np.ndarray, references: np.ndarray, embedding_norms: np.ndarray
    ) -> np.ndarray:
        """Return the (embeddings, references) cosines in the encoder's uncentred space.

        `references` are `TextFeatures.embeddings`, and `embedding_norms` are their norms before
        normalisation, which suffice to recover their raw embeddings within the projection.
        """
        unit = normalize(embeddings)
        centred = unit @ self.projection @ references.T * embedding_norms
        return centred + (unit @ self.mean_embedding)[:, None]

    def compute_tfidf(self, texts: list[str]) -> sparse.csr_array:
        """Return the (texts, n-grams) TF-IDF. A text with no known n-gram has a row of zeros."""
        counts = HASHER.transform(texts).tocoo()
        indices = np.searchsorted(self.hashes, counts.col)
        known = np.searchsorted(self.hashes, counts.col, side="right") > indices
        rows, columns = counts.row[known], indices[known]
        weights = (1 + np.log(counts.data[known])) * self.idf[columns]
        shape = len(texts), max(1, len(self.hashes))
        return normalize(sparse.csr_array((weights, (rows, columns)), shape=shape))


def compute_kernel(
    first: TextFeatures,
    second: TextFeatures,
    sharpness: float,
    tfidf_weight: float,
    add_to: np.ndarray | None = None,
) -> np.ndarray:
    """Return the (first, second) similarities, added in place to `add_to` if that is given."""
    shape = len(first.embeddings), len(second.embeddings)
    kernel = np.zeros(shape, dtype=np.float32) if add_to is None else add_to
    for rows in gen_batches(max(1, len(kernel)), ROW_BATCH_SIZE):
        # Cosines of 0 and 1 are unchanged and those between are lowered, so only close texts count.
        cosines = first.embeddings[rows] @ second.embeddings.T
        kernel[rows] += np.expm1(sharpness * cosines) / float(np.expm1(sharpness))
        kernel[rows] += tfidf_weight * (second.tfidf @ first.tfidf[rows].T).toarray().T
    return kernel
