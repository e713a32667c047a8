"""The library's notes, as warnings."""

import os
import sys
import warnings


class Note(UserWarning):
    """Something that the user should know, such as rows that were left out."""


def warn(message: str) -> None:
    """Warns, pointing at the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, Note, stacklevel=level)
