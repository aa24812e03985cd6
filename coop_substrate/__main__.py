from coop_substrate.cli.main import main

main()
