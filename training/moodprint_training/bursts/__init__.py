"""Training the frame classifier, and the heads for a vocal burst's kind and emotion."""
