from xlingual.tools.cli import main

main()
