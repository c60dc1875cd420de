"""Verdicts and their notes."""

import pytest


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "empty"),
        ("?!", "No word"),
        ("qwrtp zxcvb", "Unknown words: qwrtp"),
        ("工作记忆", "only English"),
        ("wroking memory", r"wroking \(working\?\)"),
        ("pain " * 600, "512 tokens at most"),
        ("x" * 10**6, "512 tokens at most"),
    ],
    ids=lambda value: value[:12],
)
def test_verdict_unreadable_has_reason_and_no_map(planted, text, reason):
    answer = planted.ask(text)
    assert answer.verdict.label == "unreadable"
    with pytest.raises(ValueError, match=reason):
        _ = answer.image


@pytest.mark.parametrize("text", ["categorising", "odours", "anaesthesia", "centres", "signalling"])
def test_verdict_accepts_british_spelling(planted, text):
    assert "Unknown" not in str(planted.ask(text).verdict)


@pytest.mark.parametrize("text", ["pain but not music", "pain without reward", "pain > music"])
def test_verdict_notes_negation(planted, text):
    assert "is not understood" in str(planted.ask(text).verdict)
