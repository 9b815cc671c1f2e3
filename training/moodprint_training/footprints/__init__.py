"""Training and evaluation of the text adapter and the conversation network (ABRN-ZSSC)."""
