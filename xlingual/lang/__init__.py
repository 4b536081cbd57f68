"""The language's side, with no sound in it: phones, words, spelling and n-grams."""
