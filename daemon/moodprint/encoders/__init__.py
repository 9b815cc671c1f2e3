"""Pretrained audio encoders, whose hidden states the recogniser and every head read."""
