import numpy as np

from voxelbridge import classroom, vision

RECORDING = vision.simulate_recording()


def test_rating_widget_saves_each_click_and_hides_method(tmp_path):
    widget = classroom.RatingWidget({"secret": RECORDING.images}, RECORDING, tmp_path)
    widget.start_button.click()
    assert "Type a name" in widget.message.value
    widget.rater_input.value = "a"
    widget.start_button.click()
    sides = []
    for answer_count in range(1, 21):
        assert "secret" not in widget.message.value
        shown = {name: bytes(image.value) for name, image in widget.images.items()}
        sides.append("left" if shown["left"] == shown["reconstruction"] else "right")
        widget.buttons[sides[-1]].click()
        assert classroom.pool_ratings(tmp_path)["answers"].item() == answer_count
    assert classroom.pool_ratings(tmp_path)["Hum-Com"].item().mean == 1
    assert 0.2 <= np.mean(np.array(sides) == "left") <= 0.8
    assert "Done" in widget.message.value
