"""Tables of cases: scoring them, sampling them and learning from them."""
