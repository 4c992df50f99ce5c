"""The `cddsa` command: parse arguments and print."""
