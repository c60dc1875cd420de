"""The baseline decoders that D-VAE/GAN is compared with."""
