"""The browser viewer: a mode for the OHIF that MONAI Label ships, and the calls behind it."""
