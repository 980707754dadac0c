"""Using a trained model: loading it, predicting, scoring, explaining and exporting."""
