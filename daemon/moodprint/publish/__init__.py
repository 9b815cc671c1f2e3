"""The daemon, and its event sinks: the session log, ZeroMQ and WebSocket."""
