"""The torch modules of CDDSA and the arithmetic of style codes."""
