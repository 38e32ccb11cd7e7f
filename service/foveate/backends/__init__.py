"""What runs a model on one kind of device."""
