"""Elias-omega, the split laws as integer tables, and the two coders that write them."""
