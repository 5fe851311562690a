"""Policy as code: the rules as a YAML file that can be reviewed, tested and applied."""
