"""What a turn means for a project's items. Pure: no I/O and no clock."""
