"""A simulated corpus with a known ground truth: each topic has its own activation centres."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from voxelbridge.literature.data.corpus import Corpus
from voxelbridge.literature.grid import voxel_coordinates


class Topic(NamedTuple):
    """The phrases that name a topic in titles, and its activation centres in MNI mm."""

    phrases: tuple[str, ...]
    centres_mm: tuple[tuple[int, int, int], ...]


# The centres are roughly where textbooks put them. They are simulated, and are not evidence.
TOPICS = {
    "left hand": Topic(("left hand movement", "left finger tapping"), ((38, -22, 56),)),
    "right hand": Topic(("right hand movement", "right finger tapping"), ((-38, -22, 56),)),
    "faces": Topic(("face perception", "recognising faces"), ((42, -50, -20), (-40, -52, -20))),
    "language": Topic(("reading words", "language processing"), ((-50, 20, 14), (-56, -40, 4))),
    "sound": Topic(("listening to music", "auditory tones"), ((56, -20, 8), (-54, -22, 8))),
    "reward": Topic(("reward anticipation", "monetary gain"), ((12, 10, -8), (-12, 10, -8))),
    "pain": Topic(("pain", "painful heat"), ((40, -16, 16), (0, 8, 38))),
    "memory": Topic(("working memory", "memory load"), ((42, 34, 28), (-34, -56, 46))),
}
TITLE_FORMATS = ("Neural correlates of {}", "An fMRI study of {}", "Brain activity during {}", "{}")
QUALIFIERS = ("in adults", "in children", "in patients", "after training", "in ageing", "at 7 T")
# Reported whatever the topic, as the anterior insulae and medial frontal cortex really are.
HUBS_MM = ((34, 22, 0), (-34, 20, 0), (0, 16, 48))
PEAK_STD_MM = 5.0


def simulate_corpus(studies: int = 1000, seed: int = 0) -> Corpus:
    """Simulate studies whose peaks mix their topic's centres, common hubs and random voxels.

    Parameters
    ----------
    studies : int, default 1000
        The number of studies.
    seed : int, default 0

    Returns
    -------
    Corpus
        The ground truth is `TOPICS`, and the "topic" column of its `studies`.
    """
    rng, voxels_mm = np.random.default_rng(seed), voxel_coordinates()
    study_rows, peak_rows = [], []
    for study_id in range(1, studies + 1):
        topic_name = str(rng.choice(list(TOPICS)))
        phrases, centres_mm = TOPICS[topic_name]
        title = f"{rng.choice(TITLE_FORMATS).format(rng.choice(phrases))} {rng.choice(QUALIFIERS)}"
        study_rows.append((study_id, title[0].upper() + title[1:], topic_name))
        topic_points = rng.choice(centres_mm, rng.integers(2, 7))
        hub_points = rng.choice(HUBS_MM, rng.integers(1, 5))
        random_points = voxels_mm[rng.integers(len(voxels_mm), size=rng.integers(1, 9))]
        points = rng.normal(np.vstack([topic_points, hub_points, random_points]), PEAK_STD_MM)
        peak_rows += [(study_id, *point) for point in points.round()]
    study_table = pd.DataFrame(study_rows, columns=["id", "title", "topic"])
    peaks = pd.DataFrame(peak_rows, columns=["id", "x", "y", "z"])
    return Corpus("planted topics", study_table, peaks, simulated=True)
