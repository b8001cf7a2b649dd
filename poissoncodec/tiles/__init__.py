"""An open file, tile by tile: prefixes, salvage and indexing."""
