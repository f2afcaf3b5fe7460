"""The tracker: gaps measured in this wave, bias learned from all of them, and weights steered to suit."""
