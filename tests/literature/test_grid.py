import nibabel as nib
import numpy as np
import pandas as pd
from nilearn import datasets, image

from voxelbridge import literature
from voxelbridge.literature import grid


def test_maps_to_image_saves_left_peak_on_left(tmp_path):
    [values] = literature.peaks_to_maps(pd.DataFrame([(1, -38, -22, 56)], columns=["id", *"xyz"]))
    literature.maps_to_image(values).to_filename(tmp_path / "map.nii.gz")
    saved = nib.load(tmp_path / "map.nii.gz")
    brightest = np.unravel_index(saved.get_fdata().argmax(), (40, 48, 40))
    assert nib.aff2axcodes(saved.affine) == ("R", "A", "S")
    assert image.coord_transform(*brightest, saved.affine) == (-38, -22, 56)


def test_brain_mask_matches_nilearn():
    reference = literature.maps_to_image(np.ones(29_398))
    mask = image.resample_to_img(
        datasets.load_mni152_brain_mask(resolution=1), reference, "nearest"
    )
    assert np.array_equal(mask.get_fdata() > 0, literature.brain_mask())


def test_maps_to_image_stacks_maps_on_last_axis():
    maps = literature.simulate_corpus(3).maps()
    volumes = literature.maps_to_image(maps).get_fdata()
    np.testing.assert_array_equal(volumes[grid.brain_mask()], maps.T)
    assert not volumes[~grid.brain_mask()].any()
