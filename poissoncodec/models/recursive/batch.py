"""The layout of the array in which candidate cuts and windows are scored."""

# Candidates are scored this many at a time, so that their lanes stay in the first-level cache.
BATCH = 128
# Lanes of BATCH floats: the count and the weight of each part, then four to work in.
COUNTS, WEIGHTS, NAME, SCORE, FACTOR, LEFT, END = (BATCH * lane for lane in (0, 8, 16, 17, 18, 19, 20))
