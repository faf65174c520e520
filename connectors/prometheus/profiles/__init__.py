"""What is known before any server is contacted: the queries for each exporter, and the well-known systems.

To add a profile, write it in one of the files in `builtin/`, and add its samples to
`tests/prometheus/samples/`. A signal states its kind and unit there, unless `meanings.yaml` has its name
already.
"""
