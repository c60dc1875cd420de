import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from voxelbridge import vision

PARTICIPANT = vision.SimulatedParticipant(voxels=30)


@given(st.integers(2, 12), st.integers(3, 8), st.sampled_from(["seen", "unseen"]))
def test_folds_partition_trials_without_leakage(count, repetitions, split):
    recording = PARTICIPANT.record(vision.stimuli.block_patterns(count), repetitions)
    folds = recording.folds(split)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(count * repetitions))
    for train, test in folds:
        assert not set(train) & set(test)
        shared = set(recording.stimuli[train]) & set(recording.stimuli[test])
        assert len(shared) == (count if split == "seen" else 0)


def test_from_arrays_logs_dropped_voxels(caplog, capsys):
    fmri, areas = np.c_[np.full(3, np.nan), np.eye(3)], {"V1": [0, 2], "V2": [1, 1, 0, 1]}
    recording = vision.Recording.from_arrays(fmri, np.ones((3, 2, 2)), areas=areas)
    assert [recording.area(name).tolist() for name in areas] == [[1], [0, 2]]
    assert "Dropped 1 voxels" in caplog.text
    assert not capsys.readouterr().out
