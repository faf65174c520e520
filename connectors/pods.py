"""What the name of a Kubernetes pod says about its workload."""

import re

# Kubernetes draws its random suffixes from characters that spell no words.
_RANDOM = "[bcdfghjklmnpqrstvwxz2456789]"
_SUFFIX = re.compile(
    rf"-({_RANDOM}{{6,10}}|(?=[a-z]*\d)[a-z0-9]{{8,10}})-[a-z0-9]{{5}}$"  # Deployment or CronJob
    rf"|-{_RANDOM}{{5}}$"  # DaemonSet or Job
    r"|-\d+$"  # StatefulSet
)


def workload_of(pod: str) -> str:
    """Guess the workload from the pod's name, for when no metric says who owns the pod."""
    return _SUFFIX.sub("", pod) or pod


def pods_like(pod: str) -> str:
    """Return a regular expression for the pods of the same workload whose suffix has the same shape."""
    workload = workload_of(pod)
    pieces = pod[len(workload) :].split("-")[1:]
    if len(pieces) == 1 and pieces[0].isdigit():
        return re.escape(workload) + "-[0-9]+"
    return re.escape(workload) + ("", "-[a-z0-9]{5}", "-[a-z0-9]{6,10}-[a-z0-9]{5}")[len(pieces)]
