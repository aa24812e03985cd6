"""Names, times, text and errors, as both packages read and write them."""
