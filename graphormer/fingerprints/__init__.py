"""Models on molecular fingerprints, and their blend with a network."""

MORGAN_BITS = 2048
BITS = MORGAN_BITS + 167  # and the MACCS keys
