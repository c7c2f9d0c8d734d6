"""Events as Kafka messages."""
