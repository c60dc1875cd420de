"""Write the shipped ChatAUG texts. It takes about an hour on one core, and resumes if interrupted.

python tools/build_chataug.py
"""

from voxelbridge import literature
from voxelbridge.literature.chat2brain.chataug import SHIPPED_TEXTS
from voxelbridge.literature.experiments import SHIPPED_SIZES

if __name__ == "__main__":
    train, _, test = literature.load_corpus("neuroquery").split()
    texts = None
    for part, count in zip((train, test), SHIPPED_SIZES, strict=True):
        texts = literature.augment(part.sample(count), start_from=texts)
        texts.save(SHIPPED_TEXTS)
    print(texts)
