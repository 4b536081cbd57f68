"""From a network of phones, through their contexts, to the graph of states that the search walks."""
