"""The lessons' infrastructure: parameters, exercise checks, widgets and the runner."""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, which keeps start-up fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
