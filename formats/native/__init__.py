"""Our own formats. Each carries a version."""
