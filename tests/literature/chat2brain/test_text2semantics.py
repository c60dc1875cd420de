import numpy as np
import pytest

from voxelbridge import literature
from voxelbridge.literature.llm import Reply

TRAIN = literature.simulate_corpus(400).split()[0]


def build_refiner(chat=None, **options):
    chat = chat or literature.ChatModel("toy", progress=False)
    return literature.Text2Semantics(TRAIN.titles, chat, encoder="toy", **options)


@pytest.mark.parametrize("search", ["keywords", "embeddings"])
def test_search_finds_topic_and_excludes_other_side(search):
    result = build_refiner(rounds=0, search=search).refine("left finger tapping")
    topics = dict(zip(TRAIN.titles, TRAIN.studies["topic"], strict=True))
    assert {topics[title] for title in result.similar[:5]} == {"left hand"}
    assert "right hand" not in {topics[title] for title in result.similar}


@pytest.mark.parametrize(
    "reply", ["right hand, right finger tapping", "", Reply("", "refused"), "x" * 5000, "<b>, $"]
)
def test_refine_keeps_query_and_side_for_any_reply(make_scripted_chat, reply):
    result = build_refiner(make_scripted_chat(lambda _: reply)).refine("left hand")
    assert result.steps[0].text == "left hand"
    assert result.best.score == max(step.score for step in result.steps)
    assert "left hand" in result.query
    assert "right" not in result.query


def test_next_prompt_lists_good_and_bad_terms(make_scripted_chat):
    replies = iter(["reward anticipation", Reply("music, tones, reading, wor", "cut off"), "pain"])
    chat = make_scripted_chat(lambda _: next(replies))
    result = build_refiner(chat, rounds=3).refine("monetary gain")
    first, _, last = (prompt.messages[-1]["content"] for prompt in chat.asked)
    assert result.similar[0] in first
    assert "so far" not in first
    answers = [step for step in result.steps if step.reply]
    assert [step.terms for step in answers[:2]] == [
        ("reward anticipation",),
        ("music", "tones", "reading"),
    ]
    for step in answers[:2]:
        [line] = [line for line in last.split("\n") if line.lower().startswith(step.verdict)]
        assert ", ".join(step.terms) in line


def test_refine_many_matches_refine_and_zero_rounds_prompts_nothing(make_scripted_chat):
    texts = ["pain", "wroking memory", "???", "工作记忆", "pain", "the of and"]
    batched = [result.query for result in build_refiner().refine_many(texts)]
    assert batched == [build_refiner().refine(text).query for text in texts]
    chat = make_scripted_chat(lambda _: "pain")
    assert build_refiner(chat, rounds=0).refine("banana bread").query == "banana bread"
    assert not chat.asked


@pytest.mark.parametrize(("text", "message"), [(" ", "empty"), ("pain " * 300, "at most 256")])
def test_refine_rejects_empty_or_overlong_text(text, message):
    with pytest.raises(ValueError, match=message):
        build_refiner().refine(text)


@pytest.mark.real_data
@pytest.mark.real_model
def test_default_refiner_repairs_verbose_misspelt_question():
    asked = (
        "Sorry, my bus was late again and then the shop was shut, but could you please show me "
        "wroking memmory? Thanks so much, and have a nice weekend!"
    )
    result = literature.Text2Semantics().refine(asked)
    assert "working memory" in result.query
    model = literature.load_model("text2brain")
    clean, *others = model.predict_maps(["working memory task", asked, result.query])
    before, after = literature.correlate_maps(np.stack(others), np.stack([clean, clean]))
    assert after > before + 0.05
    _, validation, test = literature.load_corpus("neuroquery").split()
    train_only = set(literature.Text2Semantics(rounds=0).search.titles)
    assert len(train_only & {*validation.titles, *test.titles}) < 10  # a studies titles recur
