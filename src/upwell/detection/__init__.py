"""From a labelled file to a model, and from a model and a new file to alarms."""
