"""Scan in, Prediction out."""
