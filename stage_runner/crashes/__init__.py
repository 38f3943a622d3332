"""Crashes: from a sanitizer's report to one finding for each real bug."""
