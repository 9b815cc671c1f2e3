"""The voiceprint network: its training, and the measurement of who spoke when."""
