"""Training the voice activity detector on mixtures of speech, vocal bursts, noise and music."""
