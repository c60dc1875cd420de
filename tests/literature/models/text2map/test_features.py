"""Text features against scikit-learn."""

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from voxelbridge import literature
from voxelbridge.literature.models.encoder import TextEncoder
from voxelbridge.literature.models.text2map.features import TextFeatureExtractor


def test_compute_tfidf_matches_tfidf_vectorizer():
    texts = literature.simulate_corpus(500).split()[0].titles
    extractor = TextFeatureExtractor.fit(texts, TextEncoder("toy").embed(texts), slice(None), 64)
    actual = extractor.compute_tfidf(texts)
    vectorizer = TfidfVectorizer(stop_words="english", ngram_range=(1, 2), sublinear_tf=True)
    expected = vectorizer.fit_transform(texts)
    np.testing.assert_allclose(
        (actual @ actual.T).toarray(), (expected @ expected.T).toarray(), atol=1e-5
    )
