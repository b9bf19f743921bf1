"""Tables: their rows, layout, numbers and dates, and their columns as features and targets."""
