"""What a failed call raises. The message names the file, field or limit."""


class Error(Exception):
    """Any failure that Saker reports."""


class ArgumentError(Error, ValueError):
    """The call itself is wrong."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class FileError(Error, OSError):
    """A file could not be read, written or downloaded."""


class FormatError(Error, ValueError):
    """A file or a text is damaged, or is not what it should be."""


class UnsupportedError(Error):
    """Valid input that Saker cannot handle."""


class LimitError(Error):
    """A stated limit was passed, such as the length of the context."""
