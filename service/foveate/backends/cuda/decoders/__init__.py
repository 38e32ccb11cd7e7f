"""The ways in which a GPU decodes JPEGs."""
