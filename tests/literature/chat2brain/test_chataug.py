import gzip
import json
import os
import subprocess
import sys
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from voxelbridge import cli, literature
from voxelbridge.core.cache import KeyValueCache
from voxelbridge.core.devices import use_seed
from voxelbridge.core.formats import NewerFormatError
from voxelbridge.literature import experiments
from voxelbridge.literature.chat2brain import chataug
from voxelbridge.literature.chat2brain.chataug_prompts import CHATAUG_KINDS
from voxelbridge.literature.llm import Reply

TITLE = "Brain activity during left hand movement in children"
VALID_TEXT = "Young people tapped fingers while in the scanner."
CORPUS = literature.simulate_corpus(6)


@pytest.mark.parametrize(
    ("reply", "similarity", "fault"),
    [
        (Reply(VALID_TEXT), 0.7, None),
        (Reply(" \n"), 0.7, "empty"),
        (Reply("", "refused"), 0.7, "refused"),
        (Reply("Young people tapped their", "cut off"), 0.7, "cut off"),
        (Reply(f'"{TITLE.upper()}."'), 1.0, "echo"),
        (Reply(f"Sure! Here is another way to put it for you: {TITLE}"), 0.9, "echo"),
        (Reply("Preheat the oven."), 0.1, "off topic"),
        (Reply("Youngsters moved the right hand"), 0.9, "other side"),
    ],
)
def test_find_fault_names_each_fault(reply, similarity, fault):
    text = chataug.clean_reply(reply, "close title")
    assert chataug.find_fault("close title", TITLE, reply, text, similarity) == fault


def test_clean_reply_keeps_whole_parts_of_truncated_reply():
    assert chataug.clean_reply(
        Reply("It rose by 1.5 units. It then f", "cut off"), "abstract"
    ).endswith("units.")
    listed = Reply("1. pain\n2. Insula\n- insula; 5-HT, therm", "cut off")
    assert chataug.clean_reply(listed, "keywords") == "pain, insula, 5-HT"


@given(st.text(max_size=60), st.integers(1, 200), st.sampled_from(list(CHATAUG_KINDS)))
def test_clean_reply_is_one_line_of_bounded_length(text, repeats, kind):
    cleaned = chataug.clean_reply(Reply(f"{text} " * repeats), kind)
    assert "\n" not in cleaned
    assert len(cleaned) <= 300 if kind == "keywords" else len(cleaned.split()) <= chataug.MAX_WORDS


def test_augment_retries_then_drops_rejected_replies(make_scripted_chat):
    def answer(prompt):
        instruction, title = prompt.messages[-1]["content"].split("\n")
        if title == CORPUS.titles[0] and instruction.startswith("List"):
            return ""
        first_try = prompt.temperature == CHATAUG_KINDS["close title"].temperature
        return (
            title if instruction.startswith("Reword") and first_try else f"{VALID_TEXT} In adults."
        )

    texts = literature.augment(CORPUS, make_scripted_chat(answer), encoder="toy")
    rows = texts.table.set_index(["id", "kind"])
    assert rows.loc[1, "keywords"].tolist() == ["", ["empty"] * 3]
    assert rows.loc[2, "close title"].tolist() == [f"{VALID_TEXT} In adults.", ["echo"]]
    assert "1 more were dropped" in repr(texts)
    studies, text_table = texts.complete(CORPUS)
    assert text_table.index.tolist() == studies.studies["id"].tolist() == [2, 3, 4, 5, 6]


def test_augment_extends_only_texts_of_same_recipe(make_scripted_chat, tmp_path):
    chat, file = (
        make_scripted_chat(lambda _: f"{VALID_TEXT} In adults."),
        tmp_path / "texts.json.gz",
    )
    literature.augment(CORPUS.sample(2), chat, encoder="toy").save(file)
    earlier = literature.AugmentedTexts.load(file)
    assert not any(title.encode() in gzip.decompress(file.read_bytes()) for title in CORPUS.titles)
    extended = literature.augment(CORPUS, chat, encoder="toy", start_from=earlier)
    pd.testing.assert_frame_equal(extended.table.head(10), earlier.table)
    assert len(extended.table) == len(chat.asked) == 30
    with pytest.raises(ValueError, match="separate files"):
        literature.augment(CORPUS, chat, encoder="toy", seed=1, start_from=earlier)
    file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(ValueError, match="damaged"):
        literature.AugmentedTexts.load(file)


def test_training_order_gives_both_models_same_batches():
    text_table = pd.DataFrame(
        {kind: [f"{kind} {n}" for n in range(6)] for kind in ["title", *CHATAUG_KINDS]}
    )
    order = ["title", "distant title", "close title", "abstract", "experiment", "keywords", "title"]
    validation, seen = (CORPUS.titles, CORPUS.maps()), []
    for augmented in (True, False):
        lists = literature.training_order(text_table, augmented)
        assert lists[3] == [f"{kind if augmented else 'title'} 3" for kind in order]
        model = literature.Text2Brain("smoke", settings={"batch_size": 4}, progress=False)
        trainer = model.build_trainer(lists, CORPUS.maps(), validation)
        with use_seed(0):
            seen.append(np.concatenate(trainer.sample_batches()))
    assert (seen[0] == seen[1]).all()
    assert (np.sort(seen[0].reshape(7, 6)) == np.arange(42).reshape(7, 6)).all()


def test_augmentation_trains_words_absent_from_titles():
    corpus = literature.simulate_corpus(400)
    hands = corpus.select(corpus.studies["topic"].str.endswith("hand"))
    topic_words = hands.studies["topic"].map({"left hand": "pain", "right hand": "music"})
    lists = [["in adults", *[word] * 5, "in adults"] for word in topic_words]
    model = literature.Text2Brain("smoke", settings={"epochs": 3, "dropout": 0.1}, progress=False)
    model.fit(lists, hands.maps(), (topic_words.tolist(), hands.maps()))
    pain, music = model.predict_maps(["pain", "music"])
    target = hands.maps()[topic_words == "pain"].mean(0) - hands.maps()[
        topic_words == "music"
    ].mean(0)
    assert np.corrcoef(pain - music, target)[0, 1] > 0.3


@pytest.mark.real_data
def test_shipped_texts_match_prompts_and_hold_no_title():
    corpus = literature.load_corpus("neuroquery")
    texts = chataug.load_matching_texts(corpus, literature.ChatModel())
    train, validation, test = (texts.complete(part)[1] for part in corpus.split())
    assert (len(train) >= 1000, len(validation), len(test) >= 200) == (True, 0, True)
    for kind in CHATAUG_KINDS:
        for part in (train, test):
            assert not any(map(chataug.is_echo, part["title"], part[kind], [0.99] * len(part)))
    assert sorted(map(str, test.index)) == sorted(
        experiments.load_scores().loc["plain", "title", "none"].index
    )


@pytest.mark.real_data
@pytest.mark.real_model
def test_augment_command_starts_from_shipped_texts(tmp_path, monkeypatch):
    corpus, shipped = literature.load_corpus("neuroquery"), literature.AugmentedTexts.load()
    done = corpus.select(corpus.studies["id"].isin(shipped.table["id"]))
    monkeypatch.setattr(literature, "load_corpus", lambda _: done)
    with pytest.raises(SystemExit, match="0"):
        cli.main(["augment", str(tmp_path / "all.json.gz")])
    assert literature.AugmentedTexts.load(tmp_path / "all.json.gz").table.equals(shipped.table)


def test_chataug_module_is_exported():
    code = "from voxelbridge import literature; literature.chataug.TRAINING_ORDER"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_shipped_recipe_matches_prompts():
    corpus = SimpleNamespace(name="NeuroQuery")
    assert chataug.load_matching_texts(corpus, literature.ChatModel()) is not None


def test_texts_file_has_stored_schema_and_rejects_newer_format(tmp_path):
    stored = {"format": 1, "recipe": {"model": "m"}, "id": [7], "kind": ["keywords"]}
    stored |= {"text": ["pain"], "faults": [["echo"]]}
    file = tmp_path / "texts.json.gz"
    file.write_bytes(gzip.compress(json.dumps(stored).encode()))
    literature.AugmentedTexts.load(file).save(file)
    assert json.loads(gzip.decompress(file.read_bytes())) == stored
    file.write_bytes(gzip.compress(json.dumps(stored | {"format": 2}).encode()))
    with pytest.raises(NewerFormatError):
        literature.AugmentedTexts.load(file)


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="uses POSIX signals")
def test_augment_keeps_replies_through_sigkill():
    code = """
from voxelbridge import literature
literature.augment(literature.simulate_corpus(3000), literature.ChatModel("toy"), encoder="toy")
"""

    def read_replies():
        with KeyValueCache("replies")._connect() as database:
            return dict(database.execute("SELECT * FROM items"))

    process = subprocess.Popen([sys.executable, "-c", code])
    while not read_replies():
        assert process.poll() is None
        time.sleep(0.02)
    process.kill()
    assert process.wait() == -9
    cached = read_replies()
    subprocess.run([sys.executable, "-c", code.replace("3000", "20")], check=True)
    assert cached.items() <= read_replies().items()
