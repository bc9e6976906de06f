"""Reading GLUE from servers as a broker does. What they hold is untrusted."""
