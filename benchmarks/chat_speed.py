"""Time Text2Semantics. The cache starts empty.

python benchmarks/chat_speed.py
"""

import os
import tempfile

from speed import measure_seconds

from voxelbridge import literature

if __name__ == "__main__":
    train, validation, _ = literature.load_corpus("neuroquery").split()
    titles = validation.sample(128, seed=7).titles
    with tempfile.TemporaryDirectory() as os.environ["VOXELBRIDGE_CACHE"]:
        refiner = literature.Text2Semantics(train.titles, literature.ChatModel(progress=False))
        first = measure_seconds(lambda: refiner.refine("what lights up when we hear a joke"))
        later = measure_seconds(lambda: refiner.refine(literature.spoil(titles, "buried")[0]))
        batch = measure_seconds(lambda: refiner.refine_many(titles[1:33])) / 32
    print(f"refine: {first:.1f} s with loading, then {later:.1f} s; {batch:.1f} s each in 32")
