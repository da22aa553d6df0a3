"""Records to tables and figures. Nothing here trains, or reads anything but records."""
