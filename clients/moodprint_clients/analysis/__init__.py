"""The implementation of `moodprint analyze`."""
