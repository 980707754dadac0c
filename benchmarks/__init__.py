"""Run each as a module from the clone's root, such as ``python -m benchmarks.attention``."""
