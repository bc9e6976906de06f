"""What tests and benchmarks share: the command, recordings, and real servers on loopback."""
