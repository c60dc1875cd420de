"""Train the shipped Text2Brain on NeuroQuery's training studies. It resumes if interrupted.

python tools/build_text2brain.py
"""

from voxelbridge import literature
from voxelbridge.core.paths import DATA_DIRECTORY, get_cache_directory

if __name__ == "__main__":
    train, validation, _ = literature.load_corpus("neuroquery").split()
    model = literature.Text2Brain(checkpoint_dir=get_cache_directory() / "checkpoints")
    model.fit(train.titles, train.maps(), (validation.titles, validation.maps()))
    model.save(DATA_DIRECTORY / "text2brain.safetensors", half=True)
    print(model.history_)
