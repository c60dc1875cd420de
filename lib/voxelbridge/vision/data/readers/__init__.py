"""A reader for each file layout. `vision.load_recording` chooses among them."""
