"""The synchronous pipeline from samples to events."""
