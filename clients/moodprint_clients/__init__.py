"""The `moodprint` command, the Python client, and the viewers."""
