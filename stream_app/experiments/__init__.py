"""Experiments on the serving settings: who gets which variant, and what they were shown."""

from stream_app.experiments.impressions import IMPRESSIONS_FILE, Impression, ImpressionFile, encode_impression
from stream_app.experiments.split import Experiment, Variant

__all__ = ["IMPRESSIONS_FILE", "Experiment", "Impression", "ImpressionFile", "Variant", "encode_impression"]
