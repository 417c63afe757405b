"""Figures, tables and the HTML page of stored runs."""
