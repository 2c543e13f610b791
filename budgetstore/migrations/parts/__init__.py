"""The parts of revisions that are too large for one file. None imports the models."""
