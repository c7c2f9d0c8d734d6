"""Kafka's clients and topics, a local broker, and an in-memory stand-in."""
