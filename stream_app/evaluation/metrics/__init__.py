"""The measures of a model's lists, over all cases and over slices of them."""
