"""The bench file, and the bench's devices once they are open."""
