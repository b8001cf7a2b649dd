"""Whole files and folders, byte for byte: files to spans and back."""
