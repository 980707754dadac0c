"""What ``graphormer train`` does around ``fairseq-train``: choosing, watching and finishing."""
