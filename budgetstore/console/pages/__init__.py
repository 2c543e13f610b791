"""One module for each page: what it reads, and the template that it gives that to."""
