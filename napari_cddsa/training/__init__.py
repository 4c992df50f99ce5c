"""Train CDDSA models and the disc finder."""
