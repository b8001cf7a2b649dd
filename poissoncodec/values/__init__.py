"""Between an array's stored values and the counts that models code: marks, divisor and fallback."""
