"""Turning records into words, figures and shapes. Nothing here reads the store or the request."""
