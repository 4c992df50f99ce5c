"""OP-GAN: translating a new site's images into the look that a model knows."""
