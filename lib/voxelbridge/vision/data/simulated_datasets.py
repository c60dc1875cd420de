"""The built-in data sets of the simulated participant."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from voxelbridge.core.settings import format_unknown_name
from voxelbridge.vision import stimuli
from voxelbridge.vision.data.readers.image_files import IMAGE_SUFFIXES, read_images
from voxelbridge.vision.data.recording import Recording
from voxelbridge.vision.data.simulation import (
    STIMULUS_GENERATORS,
    SimulatedParticipant,
    simulate_recording,
)

KINDS = ("patterns", "digits", "letters", "scenes", "photos")
TRAIN_COUNT, TEST_COUNT = 600, 60
VOXEL_COUNT = 2400  # enough for the smallest area to be worth decoding


def simulate_dataset(kind: str = "patterns", subject: int = 1) -> Recording:
    """Simulate a participant who views one of `KINDS`, or the images in the directory `kind`."""
    if kind == "patterns":
        return simulate_recording(seed=subject - 1)
    participant = SimulatedParticipant(VOXEL_COUNT, seed=subject - 1)
    if kind not in KINDS:
        files = sorted(Path(kind).expanduser().glob("*"))
        files = [f for f in files if f.suffix.lower() in IMAGE_SUFFIXES and f.name[0] != "."]
        if not files:
            message = format_unknown_name("stimuli", kind, KINDS)
            raise ValueError(f"{message} Nor is it a directory of images.")
        recording = participant.record(read_images(files), repetitions=1, kind="image")
        return replace(recording, stimuli=np.array([file.stem for file in files]))
    if kind == "photos":  # crops of one photo overlap, so the split is by photo
        train = stimuli.photo_crops(TRAIN_COUNT, stimuli.PHOTOS[:-2])
        images = np.vstack([train, stimuli.photo_crops(TEST_COUNT, stimuli.PHOTOS[-2:])])
    else:
        generate = stimuli.printed_letters if kind == "letters" else STIMULUS_GENERATORS[kind[:-1]]
        images = generate(TRAIN_COUNT + TEST_COUNT)
    recording = participant.record(images, repetitions=1, kind=kind.removesuffix("s"))
    return replace(recording, is_test=np.arange(TRAIN_COUNT + TEST_COUNT) >= TRAIN_COUNT)
