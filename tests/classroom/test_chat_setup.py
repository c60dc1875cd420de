from dataclasses import replace

import pytest

from voxelbridge import classroom, literature
from voxelbridge.classroom import chat_setup
from voxelbridge.core.paths import get_cache_directory


def build_setup(lesson, corpus, **parameters):
    return classroom.ChatSetup(classroom.Lesson(lesson, parameters).parameters, corpus)


@pytest.fixture
def corpus():
    return literature.simulate_corpus(60)


@pytest.fixture
def mock_neuroquery(corpus, monkeypatch):
    """A corpus that passes for NeuroQuery, with loading and fitting replaced by stubs."""
    monkeypatch.setattr(literature, "ChatModel", lambda name, *_, **__: name)
    monkeypatch.setattr(literature, "load_model", lambda *_: "shipped")
    monkeypatch.setattr(literature.Text2Brain, "fit", lambda *_: "fitted")
    monkeypatch.setattr(literature.Text2Map, "fit", lambda *_: "fitted")
    monkeypatch.setattr(chat_setup, "load_matching_texts", lambda *_: "shipped")
    monkeypatch.setattr(literature, "augment", lambda *_, start_from, **__: start_from)
    return replace(corpus, name="NeuroQuery", simulated=False)


@pytest.mark.parametrize("lesson", ["09", "11"])
@pytest.mark.parametrize(
    ("profile", "keep", "is_saved"),
    [("paper", "", True), ("quick", "1", True), ("quick", "", False)],
)
def test_network_checkpoint_directory(lesson, profile, keep, is_saved, corpus, monkeypatch):
    monkeypatch.setenv("VOXELBRIDGE_KEEP", keep)
    expected = str(get_cache_directory() / "checkpoints") if is_saved else None
    assert build_setup(lesson, corpus, profile=profile).network().checkpoint_dir == expected


@pytest.mark.parametrize(
    ("parameters", "expected_model", "expected_texts"),
    [
        ({"rounds": 3}, "shipped", "shipped"),
        ({"seed": 7}, "fitted", "shipped"),
        ({"seed": 7, "recompute": True}, "fitted", "shipped"),
        ({"text_model": "text2map", "recompute": True}, "fitted", "shipped"),
    ],
)
def test_chat_setup_reports_what_it_loads(
    parameters, expected_model, expected_texts, mock_neuroquery, capsys
):
    setup = build_setup("11", mock_neuroquery, **parameters)
    assert "come from this run" in repr(setup)
    for load, expected in (setup.fitted, expected_model), (setup.texts, expected_texts):
        assert load() == expected
        assert ("Loaded the shipped" in capsys.readouterr().out) == (expected == "shipped")


def test_chat_setup_defaults_use_recorded_experiment(mock_neuroquery):
    setup = build_setup("11", mock_neuroquery)
    assert "come from the recorded experiment" in repr(setup)
    assert setup.fitted() == setup.texts() == "shipped"
