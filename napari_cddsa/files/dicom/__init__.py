"""DICOM series, photographs and contours."""
