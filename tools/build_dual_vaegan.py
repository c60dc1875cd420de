"""Train the decoder that lessons 00 and 12 load for `figures`, on that data set's first fold.

python tools/build_dual_vaegan.py
"""

from voxelbridge import vision
from voxelbridge.classroom.tour import SHIPPED_DECODER

if __name__ == "__main__":
    recording = vision.load_recording("figures")
    train, _ = recording.folds()[0]
    vision.DualVAEGAN().fit(recording.fmri[train], recording.images[train]).save(SHIPPED_DECODER)
