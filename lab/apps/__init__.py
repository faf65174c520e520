"""The applications that the stacks run, instrumented with the usual libraries."""
