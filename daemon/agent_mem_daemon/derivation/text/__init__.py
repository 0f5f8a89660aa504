"""Reading prose by its layout and by small tables of cues."""
