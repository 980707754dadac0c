"""Self-contained HTML pages: the report on a run, and the explanation of a prediction."""
