"""The `fetch` and `augment` commands, which download and generate data."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def fetch_data(
    datasets: Annotated[list[str] | None, Argument(help="Default: all that lessons use.")] = None,
    to: Annotated[Path | None, Option(metavar="DIR", help="Also build a mirror here.")] = None,
) -> int:
    """Download the public data into the cache, and verify it."""
    from voxelbridge.core import downloads
    from voxelbridge.core.settings import format_unknown_name
    from voxelbridge.vision.data.readers import miyawaki_files

    registered = sorted({entry.dataset for entry in downloads.read_registry()})
    known = [miyawaki_files.DATASET, *registered]
    if unknown := [name for name in datasets or [] if name not in known]:
        raise ValueError(format_unknown_name("data set", unknown[0], known))
    for dataset in datasets or (*downloads.LESSON_DATA, miyawaki_files.DATASET):
        if dataset == miyawaki_files.DATASET:
            print(miyawaki_files.fetch_runs(to, verify=True))
        else:
            print(*downloads.fetch_dataset(dataset, to), sep="\n")
    return 0


def augment_corpus(
    file: Annotated[Path, Argument(help="Such as texts.json.gz. It is extended if it exists.")],
    studies: Annotated[int | None, Option(min=1, help="Sample size (default: all 13,459).")] = None,
    model: Annotated[str | None, Option(help="Hugging Face or endpoint name, or a path.")] = None,
    endpoint: Annotated[str | None, Option(help="OpenAI-compatible URL (default: local).")] = None,
    max_requests: Annotated[int, Option(min=1, help="The cap on requests to the endpoint.")] = 500,
) -> int:
    """Generate ChatAUG's five texts for NeuroQuery's studies. An interrupted run resumes."""
    from voxelbridge.literature import AugmentedTexts, ChatModel, augment, load_corpus
    from voxelbridge.literature.chat2brain.chataug import load_matching_texts

    chat = ChatModel(model, endpoint, max_requests=max_requests)
    corpus = load_corpus("neuroquery")
    existing = AugmentedTexts.load(file) if file.exists() else load_matching_texts(corpus, chat)
    texts = augment(corpus.sample(studies or len(corpus)), chat, start_from=existing)
    texts.save(file)
    print(f"{file}: {texts}")
    return 0
