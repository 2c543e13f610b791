"""The versions of the export format. A released version never changes."""
