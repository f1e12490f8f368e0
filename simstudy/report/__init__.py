"""Figures, tables and the HTML report. It reads the store, and fits nothing."""
