"""Import and export of users and map entries, as CSV and XLSX."""
