"""Sources of colour and depth frames."""
