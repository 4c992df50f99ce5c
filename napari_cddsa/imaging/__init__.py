"""Array work: framing and its inverse, clean-up, measurements and metrics."""
