"""Kafka: the worker, its topics and the tools around them."""
