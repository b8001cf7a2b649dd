"""Casts for compiled code. numba checks their widths, so to a type checker they are plain numbers."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    int32 = int
    int64 = int
    uint8 = int
    uint16 = int
    uint32 = int
    uint64 = int
    float32 = float
    float64 = float
    bool_ = bool
else:
    from numpy import bool_, float32, float64, int32, int64, uint8, uint16, uint32, uint64

__all__ = ["bool_", "float32", "float64", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
