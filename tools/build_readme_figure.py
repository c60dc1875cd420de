"""Draw the README's figure: the first trial of every test figure, and two predicted maps.

python tools/build_readme_figure.py
"""

import io

from PIL import Image

from voxelbridge import literature, plots, vision
from voxelbridge.core.paths import ROOT

if __name__ == "__main__":
    plots.use_course_style()
    recording = vision.load_recording("miyawaki-areas")
    reconstructions, test = (
        vision.cross_reconstruct(vision.DualVAEGAN(), recording),
        recording.tested(),
    )
    rows = {
        "shown": test.images[test.first_trials],
        "from V1 to V4": reconstructions[test.first_trials],
    }
    queries = ["listening to music", "recognising faces"]
    predictions = literature.load_model().predict_maps(queries)
    maps = {f"“{query}”": values for query, values in zip(queries, predictions, strict=True)}
    page, top = Image.new("RGB", (1110, 500), "white"), 0
    for figure in (vision.figures.image_rows(rows), literature.figures.glass_brains(maps, "map")):
        png = io.BytesIO()
        figure.savefig(png, dpi=100, bbox_inches="tight")
        panel = Image.open(png)
        page.paste(panel, ((page.width - panel.width) // 2, top))
        top += panel.height + 15
    page.crop((0, 0, page.width, top - 15)).save(ROOT / "docs" / "results.png")
