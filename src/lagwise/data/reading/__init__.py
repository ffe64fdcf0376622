"""From a table in any layout to a panel on its calendar."""
