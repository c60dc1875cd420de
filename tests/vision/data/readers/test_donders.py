from voxelbridge.vision import load_recording


def test_read_digits_excludes_stimuli_from_unpaired(write_layout):
    assert len(load_recording(write_layout("digits").directory / "69dataset.mat").unpaired) == 20
