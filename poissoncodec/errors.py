"""Every refusal is a PmdlError."""


class PmdlError(ValueError):
    """The input cannot be encoded, or the file cannot be read."""


class TruncatedError(PmdlError):
    """The file ends too soon. `needed` is the least length, in bytes, that gets further."""

    def __init__(self, message: str, needed: int = 0) -> None:
        super().__init__(message)
        self.needed = needed


class CorruptError(PmdlError):
    """The file is damaged."""


class LimitError(PmdlError):
    """The input is past a stated limit."""
