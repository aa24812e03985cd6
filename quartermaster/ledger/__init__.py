"""Reading the ledger: queries over the journal, and pure rules about what they return. Nothing here posts."""
