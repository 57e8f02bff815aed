"""The check half of the raw tables, without the slow EBM."""

from raw import KINDS, compare, print_times


def main():
    print_times([row for kind in KINDS for row in compare(kind, "check", ["EBM"])])
