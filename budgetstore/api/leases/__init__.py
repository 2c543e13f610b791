"""Spending in memory from blocks, each of which is an ordinary captured hold."""
