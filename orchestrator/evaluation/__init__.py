"""`eval history`: makes jobs of past commits, and judges them by the tests of those commits."""
