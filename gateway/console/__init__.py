"""Admin classes, admin pages and the admin API."""
