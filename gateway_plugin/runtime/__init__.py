"""What a request runs against: keys, the current configuration, its models and the judges."""
