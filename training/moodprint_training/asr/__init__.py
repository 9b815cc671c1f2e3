"""Fitted parameters and evaluation of the speech recognisers."""
