"""Metrics and plots that the evaluations share."""
