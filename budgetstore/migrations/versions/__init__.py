"""One module for each revision. None imports the models, which go on changing after it ships."""
