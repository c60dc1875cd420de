from dataclasses import replace

import pytest

from voxelbridge import classroom, literature, vision


@pytest.mark.parametrize(("seed", "message"), [(0, "Loaded the shipped"), (7, "Fitting")])
def test_ready_librarian_refits_for_another_seed(seed, message, monkeypatch, capsys):
    corpus, terms = replace(literature.simulate_corpus(60), name="NeuroQuery", simulated=False), []
    monkeypatch.setattr(literature, "load_model", lambda **_: literature.Text2Map())
    monkeypatch.setattr(literature, "load_terms", lambda ids: "terms")
    monkeypatch.setattr(literature, "Librarian", lambda model, _: model)
    monkeypatch.setattr(literature.Text2Map, "fit", lambda *arguments: terms.append(arguments[-1]))
    parameters = classroom.Lesson("00", {"seed": seed}).parameters
    assert classroom.tour.ready_librarian(parameters, corpus).seed == seed
    assert message in capsys.readouterr().out
    assert terms == (["terms"] if seed else [])


@pytest.mark.parametrize(("seed", "message"), [(0, "Loaded the shipped"), (7, "Fitting")])
def test_ready_decoder_refits_for_another_seed(seed, message, monkeypatch, capsys):
    recording = replace(vision.simulate_recording(), name="figures")
    monkeypatch.setattr(vision.DualVAEGAN, "fit", lambda self, *_: self)
    parameters = classroom.Lesson("00", {"recording": "figures", "seed": seed}).parameters
    assert classroom.tour.ready_decoder(parameters, recording).seed == seed
    assert message in capsys.readouterr().out
