"""The file around the models' pieces: header, tiles, layers, checksums and limits."""
