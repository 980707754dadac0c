"""Labels for molecules that have none."""
