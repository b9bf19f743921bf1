"""What every layer shares: errors, progress reports and the result container."""
