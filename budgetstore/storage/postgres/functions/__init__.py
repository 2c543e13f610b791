"""Generates the script that creates the PostgreSQL functions. A revision ships a frozen copy.

Migrations read the script to learn what to drop and to check, so it keeps to this form:

- Each statement starts a line, as `CREATE TYPE @schema@.name AS (...);` or as
  `CREATE FUNCTION @schema@.name(arguments) RETURNS ... AS $body$ ... $body$;`. No argument has a
  default.
- `@schema@.` becomes the quoted schema and a dot. On plain PostgreSQL with no `schema` it becomes
  nothing. Inside a string it must come first, as in `'@schema@.name'`, to be escaped for a string.
- The entry points are `budgetstore_read` and `budgetstore_write`. Their first argument is the
  account, by which Citus routes a call.

Revision 0005's entry points stay installed, so that a replica on 0.2 can learn that it is too old.
Each takes five `text` arguments, and would win an untyped call to a new one that also takes five.
"""
