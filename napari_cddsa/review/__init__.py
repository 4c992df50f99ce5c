"""The worklist and its journal."""
