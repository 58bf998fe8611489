"""The object behind `audit.open`. The command line and the TUI are its users too."""
