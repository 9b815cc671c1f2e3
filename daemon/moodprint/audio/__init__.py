"""Decoding files, signal processing and the audio types that every later stage shares."""
