"""The laws of a split of n into (k, n - k): which one a split takes, its table, and its formula.

A law has a bias (the expected (k - (n - k)) / n), a dispersion (its variance over the binomial's) and a
tail. Tail 0 is the binomial itself, the paper's class 0. A small split's symbol is k, under a beta-binomial.
A large one's is a bin of k's distance from the mean, under a binned normal, or from the nearer end, under a
U-shaped law. The position in the bin follows in raw bits.
"""
