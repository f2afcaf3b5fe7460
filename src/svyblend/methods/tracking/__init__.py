"""The tracker's statistics: a vendor's bias learned over waves, and the targets that follow from it."""
