"""Live audio sources: microphones, the capture process and its ring buffer, and file playback."""
