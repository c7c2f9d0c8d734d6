"""Events and other tables, from files and data frames."""
