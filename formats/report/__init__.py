"""The page that shows what a transfer found."""
