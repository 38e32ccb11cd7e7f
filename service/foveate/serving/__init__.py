"""A front end's work for any transport: find the model, admit, choose a decoder, send, wait."""
