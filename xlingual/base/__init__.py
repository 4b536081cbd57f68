"""What everything else stands on: array types, time, compiled loops and parallel work."""
