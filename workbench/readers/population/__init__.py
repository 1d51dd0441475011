"""What evolutionary loops share: a population of whole programs, each made from a parent."""
