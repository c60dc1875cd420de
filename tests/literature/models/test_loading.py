"""The shipped models' anatomy, coverage and scores, and the errors for invalid model files."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from voxelbridge import literature
from voxelbridge.core import checkpoints
from voxelbridge.core.paths import DATA_DIRECTORY
from voxelbridge.intervals import mean_interval
from voxelbridge.literature.data import atlas
from voxelbridge.literature.grid import find_nearest_voxels
from voxelbridge.literature.models.loading import load_text2map_ablations


def average_near(values, x, y, z):
    return values[np.linalg.norm(literature.voxel_coordinates() - (x, y, z), axis=1) < 10].mean()


@pytest.mark.real_data
@pytest.mark.real_model
@pytest.mark.parametrize("template", ["{} hand movement", "{}-hand movement", "I tap my {} finger"])
def test_shipped_text2map_hand_contralateral(template):
    for side, x in ("left", 38), ("right", -38):
        values = literature.ask(template.format(side)).values
        assert average_near(values, x, -22, 56) > 1.5 * average_near(values, -x, -22, 56)
        assert average_near(values, -x / 2, -52, -24) > average_near(values, x / 2, -52, -24)


@pytest.mark.real_data
@pytest.mark.real_model
@pytest.mark.parametrize("query", ["language", "reading sentences"])
def test_shipped_text2map_language_left_lateralised(query):
    values = literature.ask(query).values
    assert average_near(values, -50, 20, 14) > 1.3 * average_near(values, 50, 20, 14)
    assert average_near(values, -56, -40, 4) > 1.3 * average_near(values, 56, -40, 4)


@pytest.mark.real_data
@pytest.mark.real_model
@pytest.mark.parametrize(
    ("query", "centre"),
    [("faces", (42, -50, -20)), ("reward", (12, 10, -8)), ("sounds", (56, -20, 8))],
)
def test_shipped_text2map_top_peak(query, centre):
    x, y, z = literature.ask(query).clusters.loc[0, ["x", "y", "z"]]
    assert np.linalg.norm(np.subtract((abs(x), y, z), centre)) < 10


@pytest.mark.real_data
@pytest.mark.real_model
def test_atlas_orientation():
    landmarks = {
        (-24, -4, -18): "Left Amygdala",
        (26, -22, -14): "Right Hippocampus",
        (-52, 14, 16): "Left Inferior Frontal Gyrus pars opercularis",
        (42, -50, -20): "Right Temporal Occipital Fusiform Cortex",
        (0, -70, -36): atlas.UNLABELLED_REGION,
    }
    assert list(atlas.load_region_names()[find_nearest_voxels(list(landmarks))]) == list(
        landmarks.values()
    )


@pytest.mark.real_data
@pytest.mark.real_model
def test_shipped_text2map_coverage():
    assert not any(literature.ask(text).drawn for text in ("Banana bread recipe", "sdfkj lkj", ""))
    table = pd.read_csv(DATA_DIRECTORY / "coverage.tsv", sep="\t", keep_default_na=False)
    table = table[table["part"] == "validation"]
    drawn = [answer.drawn for answer in literature.Librarian().ask_many(table["text"])]
    share = table.assign(drawn=drawn).groupby("kind")["drawn"].mean()
    assert share.pop("short") > 0.9
    assert share.max() <= 0.1


@pytest.mark.real_data
@pytest.mark.real_model
def test_shipped_text2map_beats_text2brain():
    studies = literature.load_corpus("neuroquery").split()[1].sample(400)
    text2map_r, text2brain_r = (
        literature.correlate_maps(
            literature.load_model(name).predict_maps(studies.titles), studies.maps()
        )
        for name in ("text2map", "text2brain")
    )
    assert mean_interval(text2map_r - text2brain_r).low > 0.005


def test_load_text2map_ablations():
    interval = load_text2map_ablations().loc["no abstracts", "r"]
    assert interval.low < interval.high < 0


class PickleTrap:
    def __reduce__(self):
        return pytest.fail, ("A pickle was loaded.",)


@pytest.mark.parametrize("model", [literature.Text2Brain, literature.Text2Map])
def test_load_invalid_file(model, tmp_path):
    kind, file = sys.modules[model.__module__].CHECKPOINT_KIND, tmp_path / "model"

    def build_file(text):
        return safetensors.numpy.save({"a": np.zeros(99)}, {"voxelbridge": text})

    checkpoints.write_checkpoint(file, kind, {})
    for content in (
        b"",
        pickle.dumps(PickleTrap()),
        build_file("{}")[:-9],
        build_file("not JSON"),
        build_file("[]"),
        build_file('{"format": 2}'),
        file.read_bytes(),
    ):
        file.write_bytes(content)
        with pytest.raises(checkpoints.CheckpointError, match=r"damaged|newer"):
            model.load(file)
