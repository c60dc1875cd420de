"""Write format_1/: a small file in each stored format of release 0.3.0, and its expected outputs.

Run this with the released library, never with the current one. From the repository root:

    git worktree add ../voxelbridge-0.3.0 26dccd5
    PYTHONPATH=../voxelbridge-0.3.0/lib python tests/compatibility/write_format_1.py

The data are simulated, the text encoder is untrained, and the replies and ratings are scripted.
The names of checkpoints and caches are hashes of their inputs, so every input is stored: the
arrays, the unpaired images, and the encoder, whose path is relative to format_1/.
"""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import torch
import transformers
from torch.optim.optimizer import register_optimizer_step_pre_hook

import voxelbridge
from voxelbridge import classroom, literature, vision

OUTPUT_DIRECTORY = Path(__file__).resolve().parent / "format_1"
VOXEL_STRIDE = 37  # of the voxels that are stored from each expected map
STUDY_COUNT, TRAINING_STUDY_COUNT = 16, 12
DUAL_VAEGAN_SETTINGS = {
    "width": 2,
    "hidden": 4,
    "latent": 3,
    "batch_size": 8,
    "epochs": [2, 2, 2],
    "steps_per_epoch": 2,
}
TEXT2BRAIN_SETTINGS = {
    "encoder": "encoder",
    "channels": [2, 2, 2, 1],
    "dropout": 0.0,  # dropout masks differ between PyTorch builds with and without MKL
    "epochs": 3,
    "batch_size": 4,
}
TEXT2MAP_SETTINGS = {
    "encoder": "encoder",
    "dimensions": 6,
    "fewest_studies": 2,
    "components": 2,
    "replicates": 16,
}
# float32 on the CPU, because the precision is part of a checkpoint's hash.
COMMON_ARGUMENTS = {"profile": "smoke", "seed": 1, "device": "cpu", "progress": False}
ARGUMENTS = {
    "anchored": {"recipe": "anchored", "settings": DUAL_VAEGAN_SETTINGS},
    "paper": {"recipe": "paper", "settings": DUAL_VAEGAN_SETTINGS},
    "frozen": {"settings": TEXT2BRAIN_SETTINGS},
    "fine_tuned": {"settings": TEXT2BRAIN_SETTINGS | {"fine_tune": True}},
    "text2map": {"settings": TEXT2MAP_SETTINGS},
}
ARGUMENTS = {name: COMMON_ARGUMENTS | arguments for name, arguments in ARGUMENTS.items()}
SWEEP_ARGUMENTS = ["sweep", "02", "--profile", "smoke", "-g", "seed", "0", "--out", "sweep"]


def interrupt_fit(estimator, pattern, *arguments, **options):
    """Fit until the first optimiser step after a checkpoint that matches `pattern` is written."""

    def interrupt_step(*_):
        if any(Path(estimator.checkpoint_dir).glob(pattern)):
            raise KeyboardInterrupt

    with register_optimizer_step_pre_hook(interrupt_step), contextlib.suppress(KeyboardInterrupt):
        estimator.fit(*arguments, **options)
        raise RuntimeError(f"The fit finished without a checkpoint that matches {pattern!r}.")


def write_dual_vaegan(arrays):
    recording = vision.simulate_recording(count=6, repetitions=4)
    fmri = arrays["fmri"] = recording.fmri[:, ::40].astype(np.float32)
    # 8 × 8 is the networks' size, so no interpolation changes the hashed pixels.
    images = arrays["images"] = recording.images[:, 1:9, 1:9].astype(np.float32)
    unpaired = arrays["unpaired"] = np.ascontiguousarray(1 - images[::3, ::-1])

    def build_decoder(recipe="anchored", **options):
        return vision.DualVAEGAN(**ARGUMENTS[recipe], **options)

    for recipe in "anchored", "paper":
        decoder = build_decoder(recipe).fit(fmri, images, unpaired)
        decoder.save(f"dual_vaegan_{recipe}.safetensors")
        arrays[f"expected_{recipe}"] = decoder.predict(fmri)
    decoder = build_decoder(checkpoint_dir="checkpoints/anchored")
    interrupt_fit(decoder, "stage-iii-*", fmri, images, unpaired)

    build_decoder().fit_images(images, unpaired).save("dual_vaegan_teacher.safetensors")
    teacher = vision.DualVAEGAN.load("dual_vaegan_teacher.safetensors", "cpu")
    arrays["expected_student"] = build_decoder().fit(fmri, images, unpaired, teacher).predict(fmri)
    decoder = build_decoder(checkpoint_dir="checkpoints/student")
    interrupt_fit(decoder, "stage-ii-*", fmri, images, unpaired, teacher)


def write_corpus(arrays):
    simulated = literature.simulate_corpus(STUDY_COUNT)
    table = simulated.peaks.groupby("id").head(3).merge(simulated.studies, on="id")
    table = table[["id", "title", "x", "y", "z"]].round().assign(space="MNI")
    table.to_csv("studies.csv", index=False, lineterminator="\n")
    corpus = literature.read_studies("studies.csv")
    maps = corpus.maps()
    arrays["maps"] = (np.round(16 * maps / maps.max()) / 64).astype(np.float32)  # compresses well
    return corpus


def write_encoder(titles):
    words = sorted(set(re.findall(r"\w+", " ".join(titles).lower())))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words]
    tokenizer = transformers.BertTokenizer(vocab={token: i for i, token in enumerate(tokens)})
    tokenizer.save_pretrained("encoder")
    config = transformers.BertConfig(
        vocab_size=len(tokens),
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        max_position_embeddings=64,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained("encoder")


def write_text_models(corpus, arrays, manifest):
    count, maps = TRAINING_STUDY_COUNT, arrays["maps"]
    texts, validation = corpus.titles[:count], (corpus.titles[count:], maps[count:])
    queries = manifest["queries"] = [corpus.titles[-1], "pain", "left hand movement"]
    peaks = corpus.peaks[corpus.peaks["id"].isin(corpus.studies["id"][:count])]

    # Maps and a table of peaks are hashed differently, so each is the targets of one model.
    for name, targets in ("frozen", maps[:count]), ("fine_tuned", peaks):
        model = literature.Text2Brain(**ARGUMENTS[name]).fit(texts, targets, validation)
        model.save(f"text2brain_{name}.safetensors")
        arrays[f"expected_{name}"] = model.predict_maps(queries)[:, ::VOXEL_STRIDE]
        if name == "frozen":
            model.save("text2brain_half.safetensors", half=True)
        model = literature.Text2Brain(**ARGUMENTS[name], checkpoint_dir=f"checkpoints/{name}")
        interrupt_fit(model, "text2brain-*", texts, targets, validation)
    model = literature.Text2Brain.load("text2brain_half.safetensors", "cpu")
    arrays["expected_half"] = model.predict_maps(queries)[:, ::VOXEL_STRIDE]

    fitted = literature.Text2Map(**ARGUMENTS["text2map"]).fit(texts, maps[:count], validation)
    for name in "plain", "compact":
        fitted.save(f"text2map_{name}.safetensors", compact=name == "compact")
        model = literature.Text2Map.load(f"text2map_{name}.safetensors", "cpu")
        arrays[f"expected_{name}"] = model.predict_maps(queries)[:, ::VOXEL_STRIDE]
        answer = literature.Librarian(model, corpus).ask(queries[0], force=True)
        arrays[f"expected_{name}_z"] = answer.z[::VOXEL_STRIDE]
        manifest[f"answer_{name}"] = {
            "closeness": answer.verdict.closeness,
            "titles": answer.studies["title"].tolist(),
        }

    # Embeddings are cached only for more than 64 texts.
    texts = [f"{first} {second}" for first in corpus.titles for second in corpus.titles[:5]]
    manifest["cached_texts"] = texts
    arrays["expected_cached"] = model.predict_maps(texts)[::16, ::VOXEL_STRIDE]


class ScriptedChatHandler(BaseHTTPRequestHandler):
    """Reverses the words of the last message. Seed 100 is cut off, and seed 101 is refused."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        words = request["messages"][-1]["content"].split()[::-1][:8]
        reason = {100: "length", 101: "content_filter"}.get(request["seed"], "stop")
        if request["max_tokens"] == 80 and "music" in words:
            reason = "content_filter"  # one abstract, so that ChatAUG's file has a dropped text
        choice = {"message": {"content": " ".join(words)}, "finish_reason": reason}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [choice]}).encode())


def write_replies(manifest):
    messages = literature.conversation("Reverse the words.", [("a b", "b a")], "café au lait")
    manifest["prompts"] = [[messages, 16, 0, 0], [messages, 8, 0.7, 100], [messages, 16, 1, 101]]
    prompts = [literature.Prompt(*fields) for fields in manifest["prompts"]]
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedChatHandler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        manifest["endpoint"] = f"http://127.0.0.1:{server.server_port}/v1"
        chat = literature.ChatModel("scripted", manifest["endpoint"], progress=False)
        manifest["replies"] = [[reply.text, reply.ending] for reply in chat.reply(prompts)]
        lines = Path("studies.csv").read_text("utf-8").splitlines(keepends=True)
        Path("chataug_studies.csv").write_text("".join(lines[:7]), "utf-8", newline="\n")
        corpus = literature.read_studies("chataug_studies.csv")
        texts = literature.augment(corpus, chat, encoder="encoder")
        server.shutdown()
    texts.save("chataug.json.gz")
    manifest["chataug_table"] = texts.table.to_dict("list")
    literature.ChatModel("toy", progress=False).reply(prompts)


def write_ratings(arrays, manifest):
    images = arrays["images"]
    recording = vision.Recording.from_arrays(arrays["fmri"], images, name="patterns")
    reconstructions = {"exact": images, "inverted": 1 - images}

    def answer_questions(rater, sides, directory):
        widget = classroom.RatingWidget(reconstructions, recording, directory)
        widget.name.value = rater
        widget.start.click()
        for side in sides:
            widget.buttons[side].click()

    answer_questions("ab", ["left", "right", "right"] * 4, "rating_files")
    answer_questions("Zoë K", ["right", "left"] * 5, "rating_files")
    manifest["pooled_ratings"] = classroom.pool_ratings("rating_files").to_dict("index")
    with tempfile.TemporaryDirectory() as directory:
        shutil.copytree("rating_files", directory, dirs_exist_ok=True)
        answer_questions("Zoë K", ["left"], directory)
        content = json.loads(Path(directory, "rater-zo%C3%AB%20k.json").read_bytes())
    manifest["next_answer"] = content["answers"][-1]


def write_sweep():
    subprocess.run([sys.executable, "-m", "voxelbridge", *SWEEP_ARGUMENTS], check=True)
    for path in list(Path("sweep").rglob("*.*")):
        if path.suffix in (".ipynb", ".html"):  # large, and no release reads them
            path.unlink()


def main():
    if voxelbridge.__version__ != "0.3.0":
        sys.exit(f"voxelbridge is {voxelbridge.__version__}, not 0.3.0. See this file's docstring.")
    if "PYTHONPATH" in os.environ:  # the sweep's subprocesses start in another directory
        os.environ["PYTHONPATH"] = str(Path(voxelbridge.__file__).resolve().parents[1])
    shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
    OUTPUT_DIRECTORY.mkdir()
    os.chdir(OUTPUT_DIRECTORY)
    os.environ |= {"VOXELBRIDGE_OFFLINE": "1", "no_proxy": "127.0.0.1"}
    os.environ["VOXELBRIDGE_CACHE"] = str(OUTPUT_DIRECTORY / "cache")
    arrays = {}
    manifest = {
        "arguments": ARGUMENTS,
        "sweep_arguments": SWEEP_ARGUMENTS,
        "training_study_count": TRAINING_STUDY_COUNT,
        "voxel_stride": VOXEL_STRIDE,
    }
    write_dual_vaegan(arrays)
    corpus = write_corpus(arrays)
    write_encoder(corpus.titles)
    write_text_models(corpus, arrays, manifest)
    write_replies(manifest)
    write_ratings(arrays, manifest)
    np.savez_compressed("arrays.npz", **arrays)
    Path("manifest.json").write_text(json.dumps(manifest, indent=1) + "\n", newline="\n")
    with tempfile.TemporaryDirectory() as directory:
        os.environ["VOXELBRIDGE_CACHE"] = directory
        write_sweep()


if __name__ == "__main__":
    main()
