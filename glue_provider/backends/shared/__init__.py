"""What all backends do in the same way."""
