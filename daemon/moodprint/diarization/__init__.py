"""Speaker embeddings, change detection, clustering and identification."""
