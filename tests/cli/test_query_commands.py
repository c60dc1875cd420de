from types import SimpleNamespace

import pytest

from voxelbridge import literature


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("42 -50 -20", ([42, -50, -20], 10)),
        ("-n 3 -42.5, -.5, 20", ([-42.5, -0.5, 20], 3)),
        ("-42 -50 --count 3 -20", ([-42, -50, -20], 3)),
        ("map.nii.gz -n3", ("map.nii.gz", 3)),
    ],
)
def test_decode_parses_location(arguments, expected, run_cli, monkeypatch):
    calls = []
    monkeypatch.setattr(literature, "decode", lambda *arguments: calls.append(arguments))
    assert run_cli("decode", *arguments.split()) == 0
    [(location, count)] = calls
    assert (location if isinstance(location, str) else list(location), count) == expected


def test_query_joins_words_around_options(run_cli, monkeypatch):
    calls, answer = [], SimpleNamespace(summary=str, drawn=False)
    monkeypatch.setattr(literature, "ask", lambda *arguments: calls.append(arguments) or answer)
    assert run_cli("query", "working", "--versus", "rest", "memory", "--force") == 1
    assert calls == [("working memory", "rest", True)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "either a text or --file"),
        ("pain --file queries.txt", "either a text or --file"),
        ("pain -o map.png", "-o must name a file that ends in .nii"),
        ("pain --report page.pdf", "--report must name a file that ends in .html"),
        ("pain -o map.nii -z map.nii", "different files"),
        ("--file queries.txt", "-o must name a directory"),
        ("--file queries.txt -o maps --versus rest", "not with --file"),
    ],
)
def test_query_invalid_arguments(arguments, message, run_cli):
    assert message in run_cli("query", *arguments.split())
