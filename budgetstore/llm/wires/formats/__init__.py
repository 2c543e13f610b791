"""One module for each family of request formats."""
