"""Files, calendars and the panel."""
