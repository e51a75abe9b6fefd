"""Mixed models on arrays. The group effects are b = Λu, where u is standard normal."""
