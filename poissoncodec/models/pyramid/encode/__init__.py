"""The encoder and its heuristics. Nothing here is part of the format."""
