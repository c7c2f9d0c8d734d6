"""What comes in: events and catalogue records, from messages and from files."""
