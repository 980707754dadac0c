"""Operators over packed graphs. The speed lives here, so that ``nn`` can read like the paper."""
