"""The fits of a panel: saved, loaded, updated and refitted."""
