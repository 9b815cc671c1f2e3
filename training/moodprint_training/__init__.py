"""`moodprint-train`: corpora, training, export and evaluation."""
