"""Score models. The only reader of test splits."""
