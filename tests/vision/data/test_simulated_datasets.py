import numpy as np
import pytest
from PIL import Image

from voxelbridge import vision
from voxelbridge.vision import load_recording


@pytest.mark.parametrize("kind", ["digits", "letters", "photos"])
def test_simulate_dataset_kinds_are_decodable(kind):
    recording = load_recording(f"simulated:{kind}")
    predictions = vision.cross_reconstruct(vision.RidgeDecoder(), recording)
    assert recording.simulated
    assert vision.pix_com(predictions, recording.tested().images).mean() > 0.7


def test_simulate_dataset_directory_image_modes(tmp_path):
    Image.fromarray(np.full((8, 8), 32768, dtype=np.uint16)).save(tmp_path / "deep.png")
    Image.new("RGBA", (300, 200), (255, 255, 255, 0)).save(tmp_path / "transparent.PNG")
    recording = load_recording(f"simulated:{tmp_path}")
    assert recording.simulated
    assert recording.stimuli.tolist() == ["deep", "transparent"]
    assert recording.images.mean(axis=(1, 2)) == pytest.approx([0.5, 0], abs=0.01)
