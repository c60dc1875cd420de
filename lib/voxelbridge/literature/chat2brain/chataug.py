"""ChatAUG: a language model writes five texts for each study, and faulty ones are rejected."""

import difflib
import gzip
import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from voxelbridge.core.files import write_atomically
from voxelbridge.core.formats import check_format_version
from voxelbridge.core.paths import DATA_DIRECTORY
from voxelbridge.literature.chat2brain.chataug_prompts import CHATAUG_KINDS, build_chataug_prompt
from voxelbridge.literature.data.corpus import Corpus
from voxelbridge.literature.llm import ChatModel, Reply
from voxelbridge.literature.models.encoder import MINILM, TextEncoder
from voxelbridge.literature.text.laterality import find_named_sides
from voxelbridge.literature.text.tokens import split_words

# A texts file is a gzipped JSON object: "format", "recipe" (see `build_recipe`), and a list for
# each of STORED_COLUMNS.
FORMAT_VERSION = 1
STORED_COLUMNS = ["id", "kind", "text", "faults"]
PARSE_ERRORS = gzip.BadGzipFile, zlib.error, EOFError, json.JSONDecodeError, KeyError, TypeError
SHIPPED_TEXTS = DATA_DIRECTORY / "chataug.json.gz"
MAX_ATTEMPTS = 3
MIN_SIMILARITY = 0.4  # the cosine similarity of a text to its title
MAX_WORDS = 90  # for a server that ignores max_tokens
TRAINING_ORDER = ("title", *CHATAUG_KINDS, "title")


@dataclass(frozen=True, eq=False)
class AugmentedTexts:
    """Model-written texts about studies, as `augment` returns them.

    Attributes
    ----------
    table : DataFrame
        A row per study and kind, with the columns id, kind, text and faults. "faults" lists why
        earlier attempts were rejected, and "text" is empty where all of them were.
    recipe : dict
        The "corpus", "model", "endpoint" and "prompts" (with their seed) that made the texts.
    """

    table: pd.DataFrame
    recipe: dict[str, Any]

    def __repr__(self) -> str:
        text_count = (self.table["text"] != "").sum()
        return (
            f"{text_count:,} texts for {self.table['id'].nunique():,} studies, written by "
            f"{self.recipe['model']}; {len(self.table) - text_count:,} more were dropped"
        )

    def complete(self, corpus: Corpus) -> tuple[Corpus, pd.DataFrame]:
        """Select the studies that have all five texts.

        Parameters
        ----------
        corpus : Corpus
            The corpus that the texts describe, or a part of it.

        Returns
        -------
        studies : Corpus
        texts : DataFrame
            Indexed by id in the order of `studies`, with "title" and a column for each kind.
        """
        if corpus.name != self.recipe["corpus"]:
            raise ValueError(f"These texts describe {self.recipe['corpus']}, not {corpus.name}.")
        wide = self.table[self.table["text"] != ""].pivot(index="id", columns="kind", values="text")
        wide = wide.reindex(columns=list(CHATAUG_KINDS))
        studies = corpus.select(corpus.studies["id"].isin(wide.dropna().index))
        return studies, studies.studies.set_index("id")[["title"]].join(wide)

    def save(self, path: str | Path) -> None:
        """Write the texts and their recipe atomically, as gzipped JSON.

        Parameters
        ----------
        path : str or Path
        """
        columns = self.table[STORED_COLUMNS].to_dict("list")
        content = json.dumps({"format": FORMAT_VERSION, "recipe": self.recipe, **columns})
        write_atomically(Path(path), gzip.compress(content.encode(), mtime=0))

    @classmethod
    def load(cls, path: str | Path = SHIPPED_TEXTS) -> Self:
        """Read a file that `save` wrote.

        Parameters
        ----------
        path : str or Path, optional
            The default holds the shipped texts.

        Returns
        -------
        AugmentedTexts
        """
        try:
            stored = json.loads(gzip.decompress(Path(path).expanduser().read_bytes()))
            check_format_version(stored["format"], FORMAT_VERSION, path)
            return cls(pd.DataFrame({key: stored[key] for key in STORED_COLUMNS}), stored["recipe"])
        except PARSE_ERRORS as error:
            raise ValueError(f"{path} is damaged, or is not from `voxelbridge augment`.") from error


def build_recipe(corpus: Corpus, chat: ChatModel, seed: int) -> dict[str, Any]:
    """Describe everything that determines the texts, in the form that a texts file stores.

    Parameters
    ----------
    corpus : Corpus
    chat : ChatModel
    seed : int

    Returns
    -------
    dict
        "corpus", "model", "endpoint", and "prompts" by kind, where "{title}" stands for the title.
    """
    prompts = {k: build_chataug_prompt("{title}", k, seed=seed).to_dict() for k in CHATAUG_KINDS}
    source = {"corpus": corpus.name, "model": chat.name, "endpoint": chat.endpoint}
    return source | {"prompts": prompts}


def load_matching_texts(corpus: Corpus, chat: ChatModel) -> AugmentedTexts | None:
    """Load the shipped texts, if their recipe is that of this corpus and model with seed 0.

    Parameters
    ----------
    corpus : Corpus
    chat : ChatModel

    Returns
    -------
    AugmentedTexts or None
    """
    shipped = AugmentedTexts.load()
    return shipped if shipped.recipe == build_recipe(corpus, chat, seed=0) else None


def augment(
    corpus: Corpus,
    chat: ChatModel | None = None,
    *,
    encoder: str = MINILM,
    seed: int = 0,
    start_from: AugmentedTexts | None = None,
) -> AugmentedTexts:
    """Generate five texts for each study. A rejected reply is retried twice, and then dropped.

    Parameters
    ----------
    corpus : Corpus
    chat : ChatModel, optional
        The default is ``ChatModel()``.
    encoder : str, default all-MiniLM-L6-v2
        The text encoder that checks whether a text is on its title's topic.
    seed : int, default 0
    start_from : AugmentedTexts, optional
        Texts with the same recipe, to extend. Their studies are not generated again.

    Returns
    -------
    AugmentedTexts
    """
    chat = chat or ChatModel()
    recipe = build_recipe(corpus, chat, seed)
    if start_from is not None and start_from.recipe != recipe:
        raise ValueError(
            f"start_from was written by {start_from.recipe['model']}, with another model, "
            "corpus, seed or prompts than these. Keep the two sets in separate files."
        )
    old_rows = [] if start_from is None else start_from.table.to_dict("records")
    old_ids = {row["id"] for row in old_rows}
    rows: list[Any] = [
        {"id": study_id, "title": title, "kind": kind, "text": "", "faults": []}
        for study_id, title in zip(corpus.studies["id"].tolist(), corpus.titles, strict=True)
        if study_id not in old_ids
        for kind in CHATAUG_KINDS
    ]
    text_encoder = TextEncoder(encoder)
    for attempt in range(MAX_ATTEMPTS):
        if not (pending := [row for row in rows if not row["text"]]):
            break
        titles, kinds = [row["title"] for row in pending], [row["kind"] for row in pending]
        prompts = [build_chataug_prompt(r["title"], r["kind"], attempt, seed) for r in pending]
        if attempt == 0:
            chat.print_job_size("ChatAUG", prompts, MAX_ATTEMPTS)
        replies = chat.reply(prompts)
        texts = list(map(clean_reply, replies, kinds))
        similarities = compute_similarity(text_encoder, [text or "." for text in texts], titles)
        faults = map(find_fault, kinds, titles, replies, texts, similarities)
        for row, text, fault in zip(pending, texts, faults, strict=True):
            row.update({"faults": [*row["faults"], fault]} if fault else {"text": text})
    return AugmentedTexts(pd.DataFrame([*old_rows, *rows], columns=STORED_COLUMNS), recipe)


def clean_reply(reply: Reply, kind: str) -> str:
    """Reduce a reply to one line of bounded length.

    Parameters
    ----------
    reply : Reply
    kind : str
        A key of `CHATAUG_KINDS`.

    Returns
    -------
    str
        Of a truncated reply, only the whole sentences or keywords.
    """
    words = reply.text.split()
    is_truncated = reply.ending == "cut off" or len(words) > MAX_WORDS
    if kind == "keywords":
        return ", ".join(split_terms(reply.text, is_truncated)[:10])[:300]
    text = " ".join(words[:MAX_WORDS]).strip('"“”')
    return "".join(re.findall(r"^.*[.?!](?= |$)", text)) if is_truncated else text


def split_terms(text: str, is_truncated: bool = False) -> list[str]:
    """Split a list into its items, whether it has commas, lines, numbers or bullets.

    Parameters
    ----------
    text : str
    is_truncated : bool, default False
        Whether to drop the last item, which may be incomplete.

    Returns
    -------
    list of str
        The distinct items, ignoring case.
    """
    items = re.split(r"[,;\n]", text)[: -1 if is_truncated else None]
    terms = [" ".join(re.sub(r"^\W*(\d+[.)] )?|[^\w)+]*$", "", item).split()) for item in items]
    return list({term.lower(): term for term in terms if term}.values())


def find_fault(kind: str, title: str, reply: Reply, text: str, similarity: float) -> str | None:
    """Return the reason to reject a reply, if there is one.

    Parameters
    ----------
    kind : str
        A key of `CHATAUG_KINDS`.
    title : str
    reply : Reply
    text : str
        The reply after `clean_reply`.
    similarity : float
        The cosine similarity of `text` to `title`.

    Returns
    -------
    {"refused", "cut off", "empty", "echo", "off topic", "other side"} or None
    """
    if reply.ending == "refused":
        return "refused"
    if not split_words(text):
        return "cut off" if reply.ending == "cut off" else "empty"
    if is_echo(title, text, CHATAUG_KINDS[kind].max_overlap):
        return "echo"
    if similarity < MIN_SIMILARITY:
        return "off topic"
    title_sides, text_sides = find_named_sides(title), find_named_sides(text)
    return "other side" if title_sides and text_sides and not title_sides & text_sides else None


def is_echo(title: str, text: str, max_overlap: float) -> bool:
    """Test whether a text repeats too much of a title in order, or quotes a long title whole.

    Parameters
    ----------
    title, text : str
    max_overlap : float
        The highest acceptable `difflib.SequenceMatcher.ratio` of their words.

    Returns
    -------
    bool
    """
    title_words, text_words = split_words(title), split_words(text)
    quoted = len(title_words) >= 4 and f" {' '.join(title_words)} " in f" {' '.join(text_words)} "
    return quoted or difflib.SequenceMatcher(None, title_words, text_words).ratio() > max_overlap


def compute_similarity(encoder: TextEncoder, first: list[str], second: list[str]) -> np.ndarray:
    """Compute the cosine similarity between corresponding texts.

    Parameters
    ----------
    encoder : TextEncoder
    first, second : list of str
        Of equal length.

    Returns
    -------
    ndarray, shape (texts,)
    """
    embeddings = encoder.embed_frozen([*first, *second])
    normalised = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    return (normalised[: len(first)] * normalised[len(first) :]).sum(axis=1)


def training_order(texts: pd.DataFrame, augmented: bool = True) -> list[list[str]]:
    """List each study's seven texts in the paper's order, for `Text2Brain.fit`.

    Parameters
    ----------
    texts : DataFrame
        From `AugmentedTexts.complete`.
    augmented : bool, default True
        False gives the control with as many steps: the title, seven times.

    Returns
    -------
    list of list of str
        For each study: its title, its five texts, and its title again.
    """
    columns = TRAINING_ORDER if augmented else ("title",) * len(TRAINING_ORDER)
    return texts[list(columns)].to_numpy().tolist()
