"""Frozen value types and errors."""
