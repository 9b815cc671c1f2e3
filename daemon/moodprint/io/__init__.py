"""File and text input and output."""
