"""What the commands share: options, running, and the preparing of speech."""
