"""The Styles panel."""
