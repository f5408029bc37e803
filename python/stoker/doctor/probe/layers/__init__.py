"""Where the model's time goes: `eager` for PyTorch, `compiled` for Keras on JAX and TensorFlow."""
