"""The commands on a hold, from admission to settlement."""
