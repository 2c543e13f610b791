"""One module for each kind of limit, and the interface that they share."""
