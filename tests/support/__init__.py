"""What the tests share: a model builder, the reference interpreters and the comparison with them."""
