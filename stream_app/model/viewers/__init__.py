"""From events to plays: which events count, and what each viewer watched before."""
