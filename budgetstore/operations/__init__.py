"""Calls that take many transactions or the whole database, such as reaping, audit and export."""
