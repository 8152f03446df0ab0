"""Files to scans and masks, and back; layouts and case lists."""
