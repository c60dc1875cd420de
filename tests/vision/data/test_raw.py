import nibabel as nib
import numpy as np
import pytest

from voxelbridge import vision


def test_raw_runs_follow_selected_voxels(mirror):
    recording = vision.load_recording(area="V4").with_voxels(np.array([1, 0]))
    raw, volumes = recording.raw, nib.load(mirror / "func/data_figure_run03.nii.gz").get_fdata()
    assert raw.voxel_coordinates.tolist() == [[3, 3, 12], [-3, 3, 12]]
    np.testing.assert_array_equal(raw.read_bold("figure_run03"), volumes.reshape(16, -1)[[15, 7]].T)
    assert raw.build_image([5, 6]).get_fdata().ravel()[[15, 7, 0]].tolist() == [5, 6, 0]
    assert raw.read_background().get_fdata().ravel().tolist() == list(range(16))
    assert raw.events.iloc[0].tolist() == ["random_run01", 8, 6, "random 1", "train"]
    assert recording.validation.fmri.shape == (4, 2)
    with pytest.raises(ValueError, match="Unknown run 'run01'"):
        raw.read_bold("run01")
