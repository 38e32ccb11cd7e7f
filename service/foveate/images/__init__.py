"""Pictures on the CPU: header checks, decoding, encoding and resize geometry."""
