"""The benchmark: `python -m corpus.bench --help`. Each command prints Markdown tables."""
