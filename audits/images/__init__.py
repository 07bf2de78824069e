"""From files to pixels, and telling copies of a picture apart."""
