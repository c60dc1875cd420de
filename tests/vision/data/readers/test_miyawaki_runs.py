import numpy as np
import pytest
from sklearn.model_selection import GroupKFold

from voxelbridge import vision
from voxelbridge.vision.data.readers import miyawaki_runs


def load_reference_copy(area):
    if vision.load_recording("miyawaki-areas").fmri.shape[1] != 3477:
        pytest.skip("the reference scores come from another copy of the data")
    return vision.load_recording("miyawaki-areas", area=area)


@pytest.mark.parametrize("validation_runs", [(5, 6, 7, 8), (1, 2, 11, 12)])
@pytest.mark.parametrize("scale", [1, 0.001])
def test_read_runs_percent_change_for_any_scale_and_run_order(
    simulated_runs, tmp_path, validation_runs, scale
):
    recording = vision.load_recording(
        simulated_runs.write_dataset(tmp_path, validation_runs, lambda b: scale * b)
    )
    for part in recording, recording.validation:
        np.testing.assert_allclose(part.fmri, simulated_runs.compute_expected_fmri(part), atol=1e-3)
    [(train, test)] = recording.folds()
    assert set(recording.kinds[train]) == {"random"}
    assert (len(train), len(test)) == (20, 8)
    assert recording.validation.runs.tolist() == [f"figure_run{n:02}" for n in validation_runs]
    assert {image.tobytes() for image in recording.images[test]} == {
        image.tobytes() for image in simulated_runs.figures[:2].astype(np.float32)
    }


def test_read_runs_centred_series(simulated_runs, tmp_path):
    directory = simulated_runs.write_dataset(
        tmp_path, transform=lambda bold: 100 * (bold / bold.mean(axis=0) - 1)
    )
    recording = vision.load_recording(directory)
    np.testing.assert_allclose(
        recording.fmri, simulated_runs.compute_expected_fmri(recording), rtol=0.02
    )


@pytest.mark.parametrize("value", [0, np.nan])
def test_read_runs_drops_voxels_without_signal(simulated_runs, tmp_path, value):
    directory = simulated_runs.write_dataset(
        tmp_path, transform=lambda b: np.where(np.arange(16) == 1, value, b)
    )
    recording = vision.load_recording(directory)
    expected = np.delete(simulated_runs.compute_expected_fmri(recording), 1, axis=1)
    np.testing.assert_allclose(recording.fmri, expected, atol=1e-3)
    assert recording.area("V1").tolist() == [0, 7, 8]
    assert recording.raw.read_bold("random_run01").min() > 0


def test_read_runs_cache_invalidation(simulated_runs, tmp_path, monkeypatch):
    expected = vision.load_recording(simulated_runs.write_dataset(tmp_path)).fmri
    with monkeypatch.context() as patch:
        patch.setattr(miyawaki_runs, "read_masked_volumes", None)
        np.testing.assert_array_equal(vision.load_recording(tmp_path).fmri, expected)
    simulated_runs.save_image(
        tmp_path / "func/data_random_run01.nii.gz", np.full((15, simulated_runs.voxel_count), 500)
    )
    assert np.abs(vision.load_recording(tmp_path).fmri[0]).max() < 1e-6 < expected[0].max()


@pytest.mark.real_data
def test_read_runs_real_splits_match_figures():
    recording, figures = vision.load_recording(), vision.load_recording("figures")
    test = recording.tested()
    assert [len(trials) for trials in recording.folds()[0]] == [440, 80]
    assert len(recording.validation.fmri) == 40
    assert not set(recording.validation.stimuli) & set(recording.stimuli)
    assert dict(zip(test.stimuli, map(bytes, test.images), strict=True)) == dict(
        zip(figures.stimuli, map(bytes, figures.images), strict=True)
    )


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("area", "threshold", "expected"),
    [
        ("VC", None, [0.517, 0.140, 0.969]),
        ("VC", 0.5, [0.395, 0.404, 0.956]),
        ("V1", None, [0.597, 0.151, 0.982]),
    ],
)
def test_read_runs_real_ridge_scores(area, threshold, expected):
    recording = load_reference_copy(area)
    predictions = vision.cross_reconstruct(vision.RidgeDecoder(), recording)
    predictions = predictions > threshold if threshold else predictions
    scores = vision.score_images(predictions, recording.tested().images)
    np.testing.assert_allclose(scores.mean(), expected, atol=0.01)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("area", "expected"),
    [("V1", 0.994), ("V2", 0.899), ("V3", 0.772), ("V3A", 0.537), ("V4", 0.529)],
)
def test_read_runs_real_ridge_scores_by_area(area, expected):
    recording = load_reference_copy(area)
    train, scores = recording.with_trials(recording.folds()[0][0]), []
    for fitted, held_out in GroupKFold(5).split(train.fmri, groups=train.runs):
        decoder = vision.RidgeDecoder().fit(train.fmri[fitted], train.images[fitted])
        scores += [vision.pix_com(decoder.predict(train.fmri[held_out]), train.images[held_out])]
    assert np.mean(scores) == pytest.approx(expected, abs=0.01)
