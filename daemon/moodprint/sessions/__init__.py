"""Writing, finding and reading session logs."""
