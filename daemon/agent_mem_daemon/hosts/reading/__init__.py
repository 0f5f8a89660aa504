"""What the hosts' readers share."""
