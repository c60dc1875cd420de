from dataclasses import replace
from functools import cache

import pytest

from voxelbridge import classroom, literature, vision
from voxelbridge.classroom.parameters import EXECUTION_PARAMETERS, LESSONS
from voxelbridge.classroom.shipped import PROVENANCE


@cache
def build_data(name):
    """Build simulated data with the name of a recording, or of a corpus if it is capitalised."""
    data = literature.simulate_corpus(20) if name[0].isupper() else vision.simulate_recording()
    return replace(data, name=name)


@pytest.mark.parametrize(
    ("result", "lesson", "data_name", "parameters", "expected"),
    [
        ("decoder", "00", "figures", {"recording": "figures"}, True),
        ("decoder", "12", "figures", {"recording": "figures", "question": "pain"}, True),
        ("decoder", "00", "figures", {"recording": "figures", "corpus": "simulated"}, True),
        ("decoder", "00", "figures", {"recording": "figures", "seed": 7}, False),
        ("decoder", "00", "figures", {"recording": "figures", "area": "V1"}, False),
        ("decoder", "00", "figures", {"recording": "figures", "profile": "paper"}, False),
        ("decoder", "00", "figures", {"recording": "."}, False),
        ("decoder", "00", "patterns", {}, False),
        ("ablations", "06", "figures", {"dataset": "figures", "device": "cpu"}, True),
        ("ablations", "06", "patterns", {"ratings_dir": "class"}, True),
        ("ablations", "06", "patterns", {"dataset": "simulated"}, True),
        ("ablations", "06", "miyawaki-areas", {}, False),
        ("ablations", "06", "patterns", {"dataset": "."}, False),
        ("ablations", "06", "patterns", {"subject": 2}, False),
        ("ablations", "06", "patterns", {"recipe": "paper"}, False),
        ("ablations", "06", "patterns", {"settings": {"latent": 16}}, False),
        ("ablations", "06", "patterns", {"profile": "smoke"}, False),
        ("ablations", "06", "patterns", {"recompute": True}, False),
        ("text2map", "00", "NeuroQuery", {}, True),
        ("text2map", "12", "NeuroQuery", {"question": "pain", "area": "V1", "subject": 2}, True),
        ("text2map", "00", "NeuroQuery", {"profile": "paper"}, True),
        ("text2map", "00", "NeuroQuery", {"profile": "smoke"}, False),
        ("text2map", "00", "NeuroQuery", {"seed": 7}, False),
        ("text2map", "00", "Other", {}, False),
        ("text2map", "10", "NeuroQuery", {"text_model": "text2map"}, True),
        ("text2map", "10", "NeuroQuery", {"text_model": "text2map", "recompute": True}, False),
        ("text2brain", "08", "NeuroQuery", {"checkpoint_dir": "checkpoints"}, True),
        ("text2brain", "08", "NeuroQuery", {"settings": {"epochs": 1}}, False),
        ("text2brain", "08", "NeuroQuery", {"profile": "paper"}, False),
        ("text2brain", "10", "NeuroQuery", {"chat_model": "toy", "rounds": 3}, True),
        ("text2brain", "10", "NeuroQuery", {"seed": 7}, False),
        ("text2brain", "10", "NeuroQuery", {"recompute": True}, False),
        ("text2brain", "10", "NeuroQuery", {"seed": 7, "recompute": True}, False),
        ("chataug", "09", "NeuroQuery", {"seed": 7, "text_model": "text2map"}, True),
        ("chataug", "09", "NeuroQuery", {"recompute": True}, True),
        ("chataug", "09", "Other", {}, False),
        ("chat2brain", "09", "NeuroQuery", {"max_requests": 5}, True),
        ("chat2brain", "09", "NeuroQuery", {"train_studies": 10}, False),
        ("chat2brain", "10", "NeuroQuery", {"chat_model": "toy"}, False),
        ("chat2brain", "11", "NeuroQuery", {"neuroquery": "refit"}, False),
        ("chat2brain", "11", "NeuroQuery", {"recompute": True}, False),
        ("chat2brain", "11", "Other", {}, False),
    ],
)
def test_can_use_shipped(result, lesson, data_name, parameters, expected):
    actual = classroom.Lesson(lesson, parameters).can_use_shipped(result, build_data(data_name))
    assert actual is expected


def test_can_use_shipped_user_corpus_named_neuroquery(tmp_path):
    (path := tmp_path / "NeuroQuery").write_text("id,title,x,y,z\n1,Pain,34,22,0\n")
    assert not classroom.Lesson("08", {}).can_use_shipped(
        "text2brain", literature.read_studies(path)
    )


@pytest.mark.parametrize(
    ("result", "lesson"),
    [
        ("ablations", "06_evaluate_reconstructions"),
        ("text2brain", "08_text2brain"),
        ("chat2brain", "11_evaluate_maps"),
    ],
)
def test_provenance_covers_every_parameter_of_its_lesson(result, lesson):
    expected = LESSONS[lesson].model_fields.keys() - EXECUTION_PARAMETERS - {"profile", "dataset"}
    assert set(PROVENANCE[result].dependencies) == expected
