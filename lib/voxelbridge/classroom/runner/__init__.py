"""Execute, sweep and distribute the lessons."""

LESSON_GLOB = "[0-9][0-9]_*.ipynb"
