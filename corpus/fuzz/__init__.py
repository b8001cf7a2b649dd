"""A seeded fuzzer of the .pmdl parsers. Run it with `python -m corpus.fuzz`."""
