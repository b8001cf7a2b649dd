"""The default model: the paper's scheme with one axis halved at a time, and a wider choice of classes."""
