from voxelbridge import literature


def test_fetch_unknown_dataset(run_cli):
    assert "Did you mean 'neuroquery'" in run_cli("fetch", "--to", "mirror", "neuroquerry")


def test_augment_extends_existing_file(run_cli, tmp_path, monkeypatch):
    corpus, augment = literature.simulate_corpus(20), literature.augment
    monkeypatch.setattr(literature, "load_corpus", lambda _: corpus)
    monkeypatch.setattr(literature, "augment", lambda *a, **k: augment(*a, encoder="toy", **k))
    for study_count in 2, 3:
        assert run_cli("augment", "--model", "toy", "texts.json.gz", "--studies", study_count) == 0
        table = literature.AugmentedTexts.load(tmp_path / "texts.json.gz").table
        assert table["id"].nunique() == study_count
