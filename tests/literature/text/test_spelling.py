"""Spelling variants and suggestions."""

import pytest

from voxelbridge.literature.text.spelling import list_spelling_variants, suggest_spelling


@pytest.mark.parametrize(("british", "american"), [("odours", "odors"), ("centre", "center")])
def test_list_spelling_variants(british, american):
    assert {british, american} <= set(list_spelling_variants(british))


@pytest.mark.parametrize(
    ("word", "expected"), [("wroking", "working"), ("qwrtp", "qwrtp"), ("记忆", "记忆")]
)
def test_suggest_spelling(word, expected):
    assert suggest_spelling(word) == expected
