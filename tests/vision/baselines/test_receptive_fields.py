from voxelbridge import vision
from voxelbridge.vision import arrays
from voxelbridge.vision.baselines import receptive_fields

DECODERS = vision.baseline_decoders() | {"receptive fields": vision.ReceptiveFieldDecoder()}


def test_receptive_field_decoder_beats_ridge_on_unseen_stimuli():
    recording = vision.simulate_recording(seed=21)
    actual, ridge = (
        vision.pix_com(vision.cross_reconstruct(DECODERS[name], recording), recording.images).mean()
        for name in ("receptive fields", "ridge")
    )
    assert actual > ridge + 0.05


def test_receptive_field_decoder_voxel_groups_match_single_group(monkeypatch):
    data = vision.load_recording("simulated")
    single_group = vision.ReceptiveFieldDecoder().fit(data.fmri, data.images).predict(data.fmri)
    monkeypatch.setattr(arrays, "MIN_FLOAT32_SIZE", 1)
    monkeypatch.setattr(receptive_fields, "MAX_GROUP_VALUES", data.fmri.size // 3)
    grouped = vision.ReceptiveFieldDecoder().fit(data.fmri, data.images).predict(data.fmri)
    assert vision.pcc(grouped, single_group).min() > 0.995
