"""Systems that the operator declares in YAML. They become the same objects as an adapter's."""
