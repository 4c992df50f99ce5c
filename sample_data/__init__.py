"""The sample MRI."""
