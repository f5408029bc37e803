"""The Keras applications benchmark."""
