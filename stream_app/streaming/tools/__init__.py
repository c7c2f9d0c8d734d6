"""What the operator's commands do in Kafka."""
