"""Decoding of images and coordinates."""

import nibabel as nib
import numpy as np
import pytest
from nilearn.datasets import load_sample_motor_activation_image
from nilearn.image import resample_img

from voxelbridge import literature

COORDINATES = literature.voxel_coordinates()


def make_blob(*centre):
    return literature.gaussian(np.linalg.norm(COORDINATES - centre, axis=1), 14)


def test_decode_any_grid_and_orientation(planted, tmp_path):
    image = literature.maps_to_image(make_blob(38, -22, 56))
    flipped = resample_img(image, np.array([[0, -2.5, 0], [3, 0, 0], [0, 0, -2]]))
    with_nans = np.where(flipped.get_fdata() > 1e-3, flipped.get_fdata(), np.nan)[..., None]
    nib.save(nib.Nifti1Image(with_nans, flipped.affine), tmp_path / "map.nii")
    for location in image, tmp_path / "map.nii", (38, -22, 56):
        decoding = planted.decode(location, 3)
        assert decoding.terms["term"].str.contains("left").all()
        assert decoding.studies["title"].str.contains("(?i)left").all()


def test_decode_invalid_input(planted, tmp_path):
    (tmp_path / "text.nii.gz").write_text("no image")
    nib.save(nib.Nifti1Image(np.ones((9, 9, 9), "f"), None), tmp_path / "lost.nii")
    cases = {
        "one 3-D map": planted.model.predict(["pain", "music"]),
        "never above zero": literature.maps_to_image(-make_blob(0, 0, 0)),
        "not a NIfTI": tmp_path / "text.nii.gz",
        "no orientation": tmp_path / "lost.nii",
        "outside the brain": (120, 0, 0),
        "three numbers": (1, 2),
    }
    for message, location in cases.items():
        with pytest.raises(ValueError, match=message):
            planted.decode(location)


@pytest.mark.real_data
@pytest.mark.real_model
def test_decode_shipped_metadata_and_candidate_limit(monkeypatch):
    answer = literature.ask("pain")
    assert not answer.missing
    assert answer.studies["title"].str.contains("(?i)pain|nocicep").mean() > 0.7
    motor = load_sample_motor_activation_image()
    decoding = literature.decode(motor)
    assert decoding.terms["term"].str.contains("finger|hand|somatosensory|motor").sum() >= 5
    monkeypatch.setattr("voxelbridge.literature.query.decoding.MAX_CANDIDATE_STUDIES", 6000)
    assert literature.decode(motor).studies["link"].tolist() == decoding.studies["link"].tolist()
