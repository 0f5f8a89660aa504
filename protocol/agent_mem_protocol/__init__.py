"""What the bridge, the daemon and their clients agree on."""

VERSION = "0.3.0"
# Builds with the same wire version work together, whatever their VERSION.
WIRE_VERSION = 1
