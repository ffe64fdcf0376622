"""A changing trend, seasons and holidays, added up."""
