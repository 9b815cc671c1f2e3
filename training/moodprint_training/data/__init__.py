"""Corpora, augmentation, simulated conversations and the feature cache."""
