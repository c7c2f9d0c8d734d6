"""Erasing a publisher or a viewer, from the operator's command to the last byte.

`request` sends it, `enforcement` applies it to a model and to the events, and `disk` to the state folder.
What is forgotten is up to `Engine.erase`. The control topic keeps each erasure for every worker and rebuild,
and the state folder keeps a copy for those that read a snapshot without Kafka.
"""
