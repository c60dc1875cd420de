import pytest

from voxelbridge import literature
from voxelbridge.literature.data.corruption import DISTRACTOR_SENTENCES
from voxelbridge.literature.text.laterality import preserves_sides
from voxelbridge.literature.text.vocabulary import Vocabulary

VOCABULARY = Vocabulary(literature.simulate_corpus(400).split()[0].titles)


@pytest.mark.parametrize(
    ("query", "candidate", "kept"),
    [
        ("left hand", "Neural correlates of left hand: motor", True),
        ("left hand", "hand movement", False),
        ("my left hand", "right hand", False),
        ("left hand", "left hand, right cortex", False),
        ("left hand", "left cortex, hand", False),
        ("left hand and right foot", "right hand and left foot", False),
        ("left-handed people", "right-handed people", False),
        ("looking to the left", "looking", False),
        ("hand", "left hand", False),
        ("she left a note, right now I need pain", "pain", True),
    ],
)
def test_keeps_sides_compares_query_and_candidate(query, candidate, kept):
    assert preserves_sides(query, candidate) == kept


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("wroking memmory", "working memory"),
        ("rihgt hand", "right hand"),
        ("PAINFULL HEAT", "painful HEAT"),
        ("diotic VMPFC in 5-HTTLPR, naïve", "diotic VMPFC in 5-HTTLPR, naïve"),
    ],
)
def test_vocabulary_corrects_typos_and_keeps_rare_terms(typed, expected):
    assert VOCABULARY.correct_text(typed) == expected


def test_vocabulary_measures_fraction_of_everyday_words():
    texts = ["left hand movement", "reward for doughnuts", "wiggling my thumbs", "the"]
    assert [VOCABULARY.compute_general_word_fraction(text) for text in texts] == [0, 0.5, 1, 0]


def test_vocabulary_removes_small_talk_but_keeps_sides_and_short_queries():
    talk = f"{DISTRACTOR_SENTENCES[0]}. {DISTRACTOR_SENTENCES[1]}."
    assert VOCABULARY.remove_distractors(f"{talk} Reward anticipation in adults.") == (
        "Reward anticipation in adults"
    )
    assert "left fist" in VOCABULARY.remove_distractors(
        f"{talk} I clench my left fist. {talk} Brain activity"
    )
    for whole in ("working out what someone else is thinking", talk):
        assert VOCABULARY.remove_distractors(whole) == whole
