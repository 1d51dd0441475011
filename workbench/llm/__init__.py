"""The one way in which a model is called."""
