"""Every file format: scans, masks, model files and data sets."""
