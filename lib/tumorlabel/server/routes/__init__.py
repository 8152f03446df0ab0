"""The REST calls: those of MONAI Label that viewers use, in the same form, and a few more."""
