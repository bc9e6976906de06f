"""The site as a broker should see it, computed once for every output. Knows no scheduler and no attribute name."""
