"""The conversation model (ABRN-ZSSC): fusion of speech and text emotion, and footprints."""
