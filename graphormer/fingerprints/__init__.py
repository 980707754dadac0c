"""A random forest on molecular fingerprints, and its blend with a network."""
