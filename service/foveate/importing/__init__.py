"""Brings a model into the models folder. Only the commands and a first start use this."""
