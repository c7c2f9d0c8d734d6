"""The result of a backtest: as data, as sentences, in a terminal and as a page."""
