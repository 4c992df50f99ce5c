"""Panels, layers and napari's hooks."""
