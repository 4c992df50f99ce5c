name: napari-cddsa
