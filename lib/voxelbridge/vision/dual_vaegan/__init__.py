"""D-VAE/GAN as a scikit-learn estimator."""
