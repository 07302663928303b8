"""The one core behind every interface: summarise, fit, generate."""
