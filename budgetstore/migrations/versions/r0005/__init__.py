"""The parts of revision 0005, and its PostgreSQL functions. All are released and frozen."""
