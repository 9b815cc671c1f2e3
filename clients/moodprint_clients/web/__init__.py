"""The web pages. `static/` has a directory for each page, and `shared/` and `theme/` for common code."""
