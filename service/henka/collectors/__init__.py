"""Each collector's protocol, as a decoder in front of `henka.series`, and polled queries."""
