"""The service layer and every way in."""
