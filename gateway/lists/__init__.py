"""Fills a page with the rows that a caller may see, from as few upstream pages as it can."""
