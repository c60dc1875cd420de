"""The PCA of maps against scikit-learn."""

import numpy as np
from sklearn.decomposition import PCA

from voxelbridge import literature
from voxelbridge.literature.models.text2map.components import MapPCA


def test_map_pca_matches_scikit_learn():
    maps = literature.simulate_corpus(500).split()[0].maps()
    _, component_scores = MapPCA.fit(maps, 5, 0, 1, seed=0)
    stds = maps.std(axis=1, keepdims=True)
    expected = PCA(5, svd_solver="full").fit(maps * stds.mean() / stds).explained_variance_
    np.testing.assert_allclose(component_scores.var(axis=0, ddof=1), expected, rtol=0.02)
