"""The user interface of the Hum-Com experiment."""

import html
import io
from collections.abc import Mapping
from pathlib import Path

import ipywidgets
import numpy as np
from ipywidgets import Button, HBox, VBox
from PIL import Image

from voxelbridge.classroom.ratings import SIDES, RatingTask
from voxelbridge.vision.data.recording import Recording

IMAGE_SIZE = (160, 160)


class RatingWidget(VBox):
    """A blinded two-alternative task. It never shows the method, the answer or a running score.

    Parameters
    ----------
    drawn : mapping of str to ndarray of shape (trials, height, width[, 3])
        Each method's reconstructions of the trials of `tested`, in 0..1.
    tested : Recording
        The test trials.
    folder : str or Path
        The directory in which each answer is saved to rater-CODE.json.

    Attributes
    ----------
    rater_input : ipywidgets.Text
        The rater's code.
    start_button : ipywidgets.Button
        Starts or resumes the rater's questions.
    message : ipywidgets.HTML
        The progress, or an error.
    images : dict of str to ipywidgets.Image
        The "reconstruction", and the "left" and "right" candidates.
    buttons : dict of str to ipywidgets.Button
        The "left" and "right" choices.
    """

    def __init__(
        self, drawn: Mapping[str, np.ndarray], tested: Recording, folder: str | Path
    ) -> None:
        self._reconstructions, self._recording, self._directory = drawn, tested, folder
        placeholder = "initials or a nickname"
        self.rater_input = ipywidgets.Text(description="Your code", placeholder=placeholder)
        self.start_button = Button(description="Start")
        self.message = ipywidgets.HTML()
        self.images = {name: ipywidgets.Image() for name in ("reconstruction", *SIDES)}
        self.buttons = {side: Button(description=side.title()) for side in SIDES}
        for side, button in [(None, self.start_button), *self.buttons.items()]:
            button.on_click(lambda _, side=side: self._handle_click(side))
        layout = {"margin": "12px", "align_items": "center"}
        choices = HBox([VBox([self.images[s], self.buttons[s]], layout=layout) for s in SIDES])
        layout = {"display": "none", "align_items": "center", "width": "400px"}
        self._panel = VBox([self.images["reconstruction"], choices], layout=layout)
        super().__init__([HBox([self.rater_input, self.start_button]), self.message, self._panel])

    def _handle_click(self, side: str | None) -> None:
        """Start if `side` is None, or else save it. Errors are shown in `message`."""
        try:
            if side is None:
                inputs = self._reconstructions, self._recording, self._directory
                self._task = RatingTask(self.rater_input.value, *inputs)
            else:
                self._task.save_answer(self._question, side)
            self._show_next_question()
        except (ValueError, OSError) as error:
            self.message.value = f"<b>Nothing was saved.</b> {html.escape(str(error))}"
            self._panel.layout.display = "none"

    def _show_next_question(self) -> None:
        unanswered, total = self._task.list_unanswered(), len(self._task.questions)
        self._panel.layout.display = "flex" if unanswered else "none"
        if not unanswered:
            self.message.value = f"Done. Your answers are in {html.escape(str(self._task.path))}."
            return
        self._question = method, trial, left, right = unanswered[0]
        self.images["reconstruction"].value = _encode_png(self._reconstructions[method][trial])
        self.images["left"].value = _encode_png(self._recording.images[left])
        self.images["right"].value = _encode_png(self._recording.images[right])
        self.message.value = (
            f"{total - len(unanswered) + 1} of {total}. Which one is more like the top picture?"
            + (" (Simulated data.)" if self._recording.simulated else "")
        )


def _encode_png(image: np.ndarray) -> bytes:
    bitmap, buffer = Image.fromarray(np.rint(255 * image).astype(np.uint8)), io.BytesIO()
    bitmap.resize(IMAGE_SIZE, Image.Resampling.NEAREST).save(buffer, "png")
    return buffer.getvalue()
