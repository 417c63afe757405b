"""`kind: chain`: the exact measures of a grid world as it is scaled."""
