"""The parts of revision 0006, and its PostgreSQL functions."""
