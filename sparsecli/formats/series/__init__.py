"""Time series in tables: calendars, time zones, the roles of columns, and panels."""
