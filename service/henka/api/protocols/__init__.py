"""What is particular to each collector's protocol, apart from its route and its decoding job."""
