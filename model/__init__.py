"""Float reference, training, compiler, golden model, and the file and wire formats."""
