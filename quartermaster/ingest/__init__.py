"""From rooms to the journal: reading new lines and recording what they mean. Nothing here posts."""
