"""Voice activity detection, endpointing and frame classification."""
