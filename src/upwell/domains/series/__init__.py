"""Time series: windows of sensor readings, heartbeats and the like."""
