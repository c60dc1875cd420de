import numpy as np
import pytest
from scipy import linalg
from sklearn.cross_decomposition import CCA
from sklearn.linear_model import Ridge

from voxelbridge import vision
from voxelbridge.vision.baselines import linear


def test_cca_without_shrinkage_matches_sklearn():
    rng = np.random.default_rng(0)
    images = rng.random((200, 2, 2))
    fmri = images.reshape(200, 4) @ rng.normal(size=(4, 6)) + rng.normal(size=(200, 6))
    actual = vision.RegularisedCCA(1, shrinkage=0).fit(fmri, images)
    reference = CCA(1, tol=1e-12).fit(fmri, images.reshape(200, 4)).transform(fmri)
    variate = actual.scaler_.transform(fmri) @ actual.directions_
    assert abs(np.corrcoef(variate[:, 0], reference[:, 0])[0, 1]) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("voxels", [12, 90])
def test_cca_solves_generalised_eigenproblem(voxels):
    rng = np.random.default_rng(0)
    images, fmri = rng.random((40, 3, 3)).astype("f"), rng.normal(size=(40, voxels))
    x, y = vision.standardise(fmri), (images - images.mean(axis=0)).reshape(40, -1)
    xx, yy = (
        a.T @ a + 0.3 * np.sum(a**2) / np.linalg.matrix_rank(a) * np.eye(a.shape[1]) for a in (x, y)
    )
    expected = linalg.eigh(x.T @ y @ np.linalg.solve(yy, y.T @ x), xx)[1][:, -3:]
    actual = vision.RegularisedCCA(3).fit(fmri, images).directions_
    assert linalg.subspace_angles(actual, expected).max() < 1e-4


def test_ridge_fits_all_trials_when_penalty_uses_subset(monkeypatch):
    data = vision.load_recording("simulated:digits", area="V1")
    monkeypatch.setattr(linear, "MAX_LEAVE_ONE_OUT_TRIALS", 200)
    actual, standard = (
        vision.RidgeDecoder().fit(data.fmri, data.images),
        vision.standardise(data.fmri),
    )
    reference = Ridge(actual.ridge_.alpha).fit(standard, data.images.reshape(len(standard), -1))
    expected = reference.predict(standard).reshape(data.images.shape).clip(0, 1)
    np.testing.assert_allclose(actual.predict(data.fmri), expected, atol=1e-5)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("decoder", "split", "reference"),
    [
        (vision.MeanImage(), "unseen", (0.599, 0.192, 0.456)),
        (vision.MeanImage(), "seen", (0.676, 0.214, 0.500)),
        (vision.RidgeDecoder(), "unseen", (0.785, 0.416, 0.746)),
        (vision.RidgeDecoder(), "seen", (0.934, 0.551, 0.979)),
    ],
)
def test_ridge_and_mean_image_reference_scores(decoder, split, reference):
    recording = vision.load_recording("figures")
    predictions = vision.cross_reconstruct(decoder, recording, split)
    scores = vision.score_images(predictions, recording.images).mean()
    assert scores.tolist() == pytest.approx(reference, abs=0.005)
