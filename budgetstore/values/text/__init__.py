"""Text on its way in or out: JSON, safe printing, and near misses in names."""
