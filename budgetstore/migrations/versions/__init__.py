"""The revisions and all that they use. None imports the models, which change after it ships."""
