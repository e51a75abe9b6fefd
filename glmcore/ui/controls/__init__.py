"""The sidebar and the sliders: every control that changes the model."""
