"""Drop-ins and callbacks for Keras."""
