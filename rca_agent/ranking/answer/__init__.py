"""From suspects to a Report: verdict, confidence, paths and charts."""
