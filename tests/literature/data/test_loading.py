import pytest

from voxelbridge import literature


@pytest.mark.real_data
def test_load_corpus_neuroquery_split_and_mean_map_scores():
    train, validation, test = literature.load_corpus("neuroquery").split()
    assert [len(train), len(validation), len(test)] == [8099, 2699, 2661]
    assert test.peaks["id"].unique().tolist() == test.studies["id"].tolist()
    scores = literature.score_mean_map(test.maps(), train.maps().mean(axis=0)).mean()
    assert scores[["r", "Dice"]].tolist() == pytest.approx([0.100, 0.159], abs=0.002)
