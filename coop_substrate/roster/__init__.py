"""Who is in the coop, and where their files lie."""
