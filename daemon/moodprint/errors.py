"""User-facing errors."""

from moodprint_models import ModelError


class MoodprintError(Exception):
    """An error that the user can correct. Its message is one line that names the cause."""


USER_ERRORS = (MoodprintError, ModelError)
"""The exception types that a command reports in one line, without a traceback."""
