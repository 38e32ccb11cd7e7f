"""Reads what libheif does not report of a HEIC file, and decodes the kind that phones write."""
