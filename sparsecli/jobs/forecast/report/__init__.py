"""What the forecasts showed, and the summary that says so."""
