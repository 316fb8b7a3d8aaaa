"""`python -m tablefile_cli`, for environments whose scripts are not on PATH."""

from _tablefile_launcher import main

main()
