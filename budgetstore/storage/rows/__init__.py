"""The tables as statements see them, and the conversions between rows and state."""
