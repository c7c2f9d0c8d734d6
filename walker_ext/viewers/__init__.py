"""From events to plays, through what each viewer watched before."""
