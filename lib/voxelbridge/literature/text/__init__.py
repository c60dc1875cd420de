"""Text processing that needs no model: tokenisation, spelling, left/right parsing and keyness."""
