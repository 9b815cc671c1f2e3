"""Speech recognition and language identification."""
