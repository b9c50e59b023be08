"""The dashboard behind `tensorctl web`."""
