"""Rebuild data/brain_mask.nii.gz from nilearn's 1 mm MNI152 brain mask."""

import nibabel as nib
import numpy as np
from nilearn import datasets, image

from voxelbridge.literature.grid import AFFINE, MASK_FILE, SHAPE

fine = datasets.load_mni152_brain_mask(resolution=1)
coarse = image.resample_img(fine, AFFINE, SHAPE, interpolation="nearest")
nib.save(nib.Nifti1Image(coarse.get_fdata().astype(np.uint8), AFFINE), MASK_FILE)
