"""What revisions are written with. Released revisions call it, so its effects may not change."""
