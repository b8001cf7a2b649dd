"""Synthetic fields, sample files and the benchmark. None of it is installed with the package."""
