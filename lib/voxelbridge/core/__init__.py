"""Infrastructure that both halves use: settings, files, downloads, devices and training."""
