import tracemalloc

import nibabel as nib
import numpy as np
import pytest
from nilearn.maskers import NiftiMasker

from voxelbridge.vision import load_recording
from voxelbridge.vision.data.readers import masks


def test_read_masks_empty_mask_nan_and_grid_mismatch(write_layout):
    directory = write_layout("nifti").directory
    betas = nib.load(directory / "betas.nii.gz")
    values, affine = betas.get_fdata(), betas.affine

    values[0, 0, 0] = np.nan
    nib.Nifti1Image(values, affine).to_filename(directory / "betas.nii.gz")
    nib.Nifti1Image(np.zeros((4, 5, 3)), affine).to_filename(directory / "masks" / "V4.nii")
    assert load_recording(directory, area="V1").fmri.shape == (48, 34)
    with pytest.raises(ValueError, match="V4 has no voxels"):
        load_recording(directory, area="V4")

    values[1, 1, 1, 7] = np.nan
    nib.Nifti1Image(values, affine).to_filename(directory / "betas.nii.gz")
    with pytest.raises(ValueError, match="NaN or infinite values, first at trial 7"):
        load_recording(directory)

    nib.Nifti1Image(np.ones((4, 5, 3)), np.diag([-3.0, 3, 3, 1])).to_filename(
        directory / "masks" / "V4.nii"
    )
    with pytest.raises(ValueError, match=r"V4\.nii is on another grid"):
        load_recording(directory)


def test_read_masked_volumes_matches_nilearn_in_bounded_memory(tmp_path, monkeypatch):
    rng, file = np.random.default_rng(0), tmp_path / "betas.nii.gz"
    volumes, mask = rng.normal(9, size=(20, 21, 22, 203)), rng.random((20, 21, 22)) < 0.01
    nib.Nifti1Image(volumes, np.eye(4), dtype=np.int16).to_filename(file)  # with a scale
    monkeypatch.setattr(masks, "MAX_BATCH_VALUES", 5 * mask.size)
    tracemalloc.start()
    actual, peak = masks.read_masked_volumes(file, mask), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    masker = NiftiMasker(nib.Nifti1Image(mask.astype("u1"), np.eye(4)), standardize=None)
    np.testing.assert_allclose(actual, masker.fit().transform(file), atol=1e-4)
    assert peak < volumes.nbytes / 4


def test_read_masked_volumes_truncated_file(write_layout):
    file = write_layout("nifti").directory / "betas.nii.gz"
    file.write_bytes(file.read_bytes()[:-500])
    with pytest.raises(ValueError, match=r"betas\.nii\.gz is truncated"):
        load_recording(file.parent)
