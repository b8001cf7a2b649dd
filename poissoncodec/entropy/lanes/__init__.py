"""constriction's range coder (32-bit words, 64-bit state, 24-bit tables), compiled, in interleaved lanes.

Each lane is a stream of its own, and symbols are dealt to the lanes in turn. Raw bits have a stream beside
them, except in format 1, where they follow their symbol in its lane.
"""
