"""Spreading the tables over a Citus cluster by account. It is no revision: any head can be."""
