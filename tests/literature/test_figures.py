import subprocess
import sys

import matplotlib.pyplot as plt

from voxelbridge import literature, plots
from voxelbridge.literature import figures
from voxelbridge.literature.chat2brain.text2semantics import Step


def test_import_loads_neither_torch_nor_transformers():
    code = "import sys, voxelbridge.literature.figures; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "transformers"} & set(modules)


def test_plot_refinement_lists_added_terms_and_highlights_best():
    steps = [Step("original", "pain: why", 0.5), Step("keywords", "pain: heat, insula", 0.9)]
    figure = figures.plot_refinement(steps, *literature.simulate_corpus(2).maps())
    colours = {text.get_text(): text.get_color() for text in figure.texts}
    plt.close(figure)
    assert colours["+ heat, insula"] == plots.BLUE != colours["pain: why"]
