"""Emotion classifiers for speech, vocal bursts and text."""
