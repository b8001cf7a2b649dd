"""The models, each of which codes one tile."""
